/* Parts whose corners are hard to reach from outside. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <lauxlib.h>
#include <lualib.h>

#include "base/dominators.h"
#include "base/summary.h"
#include "lua/bytecode.h"

static void dominators_of_an_irreducible_graph(void **state)
{
    (void)state;
    /* 2 and 3 are a loop with two ways in, and nothing leads to 5. */
    static const struct flow_edge edges[] = {{0, 1}, {1, 2}, {1, 3}, {2, 3},
                                             {3, 2}, {3, 4}, {5, 4}};
    static const char *const dominated[] = {"111110", "011110", "001000",
                                            "000110", "000010", "000000"};
    struct arena arena = {0};
    const struct dominance *tree = dominators_find(&arena, 6, edges, COUNT_OF(edges));
    for (int above = 0; above < 6; above++)
        for (int below = 0; below < 6; below++)
            assert_int_equal(dominates(tree, above, below), dominated[above][below] == '1');
    arena_free(&arena);
}

static void a_summary_allows_for_wrapping(void **state)
{
    (void)state;
    enum { COUNT, SCALE, LENGTH, ITERATION, INDEX };
    struct term terms[] = {
        [COUNT] = {TERM_SLOT, 64, 0, 0, 0},
        [SCALE] = {TERM_SLOT, 64, 0, 0, 8},
        [LENGTH] = {TERM_SLOT, 64, 0, 0, 16},
        [ITERATION] = {TERM_ITERATION, 64, COUNT, COUNT, 0},
        [INDEX] = {TERM_MUL, 32, ITERATION, SCALE, 0},
    };
    struct access access = {0, INDEX, LENGTH};
    struct summary_input inputs[] = {{COUNT, 0}, {SCALE, 0}, {LENGTH, 0}};
    struct summary summary = {.terms = {terms, COUNT_OF(terms), 0},
                              .accesses = {&access, 1, 0},
                              .inputs = {inputs, COUNT_OF(inputs), 0}};
    assert_true(summary_holds(&summary, (const unsigned char *)(int64_t[]){10, 3, 28}));
    assert_int_equal(summary.accesses.count, 1);
    assert_false(summary_holds(&summary, (const unsigned char *)(int64_t[]){10, 3, 27}));
    assert_false(summary_holds(&summary, (const unsigned char *)(int64_t[]){10, -1, 28}));
    assert_false(
        summary_holds(&summary, (const unsigned char *)(int64_t[]){3, 1 << 30, INT64_MAX}));
}

static void a_dump_is_read_whole_or_not_at_all(void **state)
{
    (void)state;
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    assert_false(
        luaL_dostring(L, "local up = 1 return string.dump(function(first, ...)\n"
                         "local t = {0.5, k = 'v'} return function() return up, 5LL, t end end)"));
    size_t size;
    const char *dump = lua_tolstring(L, -1, &size);
    struct arena arena = {0};
    const struct prototype *prototype = bytecode_read(&arena, dump, size);
    assert_non_null(prototype);
    assert_true(prototype->is_vararg);
    assert_int_equal(prototype->code[0].line, 2);
    assert_string_equal(prototype->upvalues[0].name, "up");
    assert_string_equal(local_name(prototype, 0, 0), "first");
    assert_null(local_name(prototype, 1, 0));
    assert_string_equal(local_name(prototype, 1, 1), "t");
    for (size_t cut = 0; cut < size; cut++)
        assert_null(bytecode_read(&arena, dump, cut));
    arena_free(&arena);
    lua_close(L);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dominators_of_an_irreducible_graph),
        cmocka_unit_test(a_summary_allows_for_wrapping),
        cmocka_unit_test(a_dump_is_read_whole_or_not_at_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

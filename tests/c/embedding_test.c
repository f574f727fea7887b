/* What an embedder may lend and choose, on the device that RILLE_GPU chooses. */
#include <dirent.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

#include "rille_lua.h"
#include "support.h"

static rille_stream *stream_beside_default(rille_context *context)
{
    rille_stream *stream =
        rille_stream_new(context, rille_stream_device(rille_default_stream(context, NULL)), NULL);
    assert_non_null(stream);
    return stream;
}

TEST(a_fault_stays_on_its_stream)
{
    rille_context *context = context_new();
    rille_stream *bad = stream_beside_default(context), *good = stream_beside_default(context);
    rille_kernel *scale = scaling_loop(context, 3);
    rille_datum first = {.array = counting_array(context, 10)},
                second = {.array = counting_array(context, 10)};
    assert_true(rille_parallel_for_on(bad, scale, (int64_t[]){11}, &first, NULL));
    assert_true(rille_parallel_for_on(good, scale, (int64_t[]){10}, &second, NULL));
    assert_true(rille_stream_wait(good, NULL) && rille_sync(context, NULL));
    assert_int_equal(element_of(second.array, 9), 27);

    rille_error *error = NULL;
    for (bool is_done = false; rille_stream_poll(bad, &is_done, &error);)
        assert_false(is_done);
    expect_error(error, RILLE_ERROR_BOUNDS, 9, "index 10 is out of bounds for 'values'");
    assert_true(rille_stream_wait(bad, NULL));

    rille_context_free(context);
    rille_stream_free(bad);
    rille_array_free(first.array);
    rille_kernel_free(scale);
    rille_stream_free(good);
    rille_array_free(second.array);
}

TEST(a_body_may_call_itself)
{
    rille_context *context = context_new();
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    const rille_type *i32 = TYPE(I32);
    rille_function *factorial = rille_function_new(b, "factorial", i32, &i32, 1);
    rille_value *n = rille_parameter(b, 0), *one = rille_integer(b, i32, 1);
    rille_if(b, rille_binary(b, RILLE_LE, n, one));
    rille_return(b, one);
    rille_end(b);
    rille_value *less = rille_binary(b, RILLE_SUB, n, one);
    rille_return(b, rille_binary(b, RILLE_MUL, n, rille_call(b, factorial, &less)));
    rille_kernel *sum = rille_reduction_compile(b, factorial, RILLE_SUM, NULL, NULL);
    rille_datum result = {0};
    assert_true(rille_reduce(sum, (int64_t[]){5}, NULL, &result, NULL));
    assert_int_equal(result.i32, 1 + 1 + 2 + 6 + 24);
    rille_kernel_free(sum);
    rille_builder_free(b);
    rille_context_free(context);
}

TEST(an_array_orders_the_streams_that_use_it)
{
    enum { LENGTH = 1 << 22, ROUNDS = 12 };
    rille_context *context = context_new();
    rille_stream *streams[] = {stream_beside_default(context), stream_beside_default(context)};
    rille_kernel *loops[] = {scaling_loop(context, -1), scaling_loop(context, 2)};
    rille_datum values = {.array = counting_array(context, LENGTH)};
    for (int round = 0; round < ROUNDS; round++)
        assert_true(rille_parallel_for_on(streams[round % 2], loops[round % 2], (int64_t[]){LENGTH},
                                          &values, NULL));
    for (int i = 0; i < 2; i++) {
        rille_stream_free(streams[i]);
        rille_kernel_free(loops[i]);
    }
    const int32_t *elements = rille_array_access(values.array, 0, LENGTH, RILLE_READ, NULL);
    for (int i = 0; i < LENGTH; i++)
        assert_int_equal(elements[i], i * 64);
    rille_array_free(values.array);
    rille_context_free(context);
}

TEST(the_device_is_chosen_for_each_launch)
{
    rille_context *context = context_new();
    rille_stream *cpu = rille_stream_new(context, RILLE_DEVICE_CPU, NULL);
    rille_kernel *scale = scaling_loop(context, 5);
    int32_t memory[] = {1, 2, 3};
    rille_datum own = {.array = rille_array_wrap(cpu, TYPE(I32), 1, (int64_t[]){3}, memory, NULL)},
                usual = {.array = counting_array(context, 3)};
    assert_true(rille_parallel_for_on(cpu, scale, (int64_t[]){3}, &own, NULL));
    assert_true(rille_parallel_for(scale, (int64_t[]){3}, &usual, NULL));
    assert_int_equal(memory[2], 15);
    assert_int_equal(element_of(usual.array, 2), 10);

    rille_error *error = NULL;
    if (rille_gate_ask(context).enabled) {
        assert_false(rille_parallel_for_on(cpu, scale, (int64_t[]){3}, &usual, &error));
        expect_error(error, RILLE_ERROR_MISMATCH, 0,
                     "argument 'values' is on the GPU, but this launch runs on the CPU");
        assert_null(rille_array_wrap(rille_default_stream(context, NULL), TYPE(I32), 1,
                                     (int64_t[]){3}, memory, &error));
        expect_error(error, RILLE_ERROR_MISMATCH, 0, "not memory that the GPU can use");
    } else {
        assert_null(rille_stream_new(context, RILLE_DEVICE_CUDA, &error));
        expect_error(error, RILLE_ERROR_NO_GPU, 0, "RILLE_GPU=off");
    }
    rille_array_free(own.array);
    rille_array_free(usual.array);
    rille_kernel_free(scale);
    rille_stream_free(cpu);
    rille_context_free(context);
}

struct lender {
    int64_t bytes, allocations;
    char log[256];
};

static void *allocate(void *data, size_t size, size_t alignment)
{
    struct lender *lender = data;
    lender->bytes += (int64_t)size;
    lender->allocations++;
    return memset(aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment), 0xff,
                  size);
}

static void release(void *data, void *memory, size_t size)
{
    ((struct lender *)data)->bytes -= (int64_t)size;
    free(memory);
}

static int answer(void)
{
    return 42;
}

static void *resolve(void *data, const char *name)
{
    (void)data;
    return strcmp(name, "answer") == 0 ? (void *)answer : NULL;
}

static void keep_log(void *data, rille_log_level level, const char *text)
{
    char *log = ((struct lender *)data)->log;
    snprintf(log + strlen(log), sizeof((struct lender *)data)->log - strlen(log), "%s%s",
             level == RILLE_LOG_WARNING ? "!" : "", text);
}

static int thread_count(void)
{
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (tasks && readdir(tasks))
        count++;
    return tasks && closedir(tasks) == 0 ? count : -1;
}

static const char lent_ir[] = "declare i32 @answer()\n"
                              "define i32 @ask(i32 %by) {\n"
                              "  %whole = call i32 @answer()\n"
                              "  %part = sdiv i32 %whole, %by\n"
                              "  ret i32 %part\n"
                              "}\n"
                              "define i32 @square(i32 %x) {\n"
                              "  %result = mul i32 %x, %x\n"
                              "  ret i32 %result\n"
                              "}\n";

static rille_kernel *printing_loop(rille_context *context, rille_module *module)
{
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    rille_function *body =
        rille_function_new(b, "show", NULL, (const rille_type *[]){TYPE(I32)}, 1);
    rille_value *square = rille_call(b, rille_import(b, module, "square", NULL),
                                     (rille_value *[]){rille_integer(b, TYPE(I32), 7)});
    rille_print(b, (rille_piece[]){{"%d", square, NULL}, {"\n", NULL, NULL}}, 2);
    rille_return(b, NULL);
    rille_kernel *kernel = rille_loop_compile(b, body, NULL);
    rille_builder_free(b);
    return kernel;
}

TEST(an_embedder_lends_memory_symbols_and_a_log)
{
    struct lender lender = {0};
    rille_context *context = context_new();
    assert_true(rille_embed(
        context, &(rille_embedder){&lender, NULL, allocate, release, resolve, keep_log, 1}, NULL));
    rille_module *module = rille_module_new(context, "lent.ll", lent_ir, strlen(lent_ir), NULL);
    int (*ask)(int) = (int (*)(int))rille_module_func(module, "ask", NULL);
    assert_int_equal(ask(2), 21);
    assert_int_equal(ask(0), 0);
    expect_error(rille_take_fault(), RILLE_ERROR_DIVIDE, 4, "division by zero");

    rille_kernel *show = printing_loop(context, module), *scale = scaling_loop(context, 2);
    rille_module_free(module);
    assert_true(rille_parallel_for(show, (int64_t[]){1}, NULL, NULL) && rille_sync(context, NULL));
    assert_string_equal(lender.log, "49\n");

    int threads = thread_count();
    rille_stream *cpu = rille_stream_new(context, RILLE_DEVICE_CPU, NULL);
    rille_datum values = {.array =
                              rille_array_new_on(cpu, TYPE(I32), 1, (int64_t[]){1 << 22}, NULL)};
    assert_int_equal(element_of(values.array, 5), 0);
    assert_true(rille_parallel_for_on(cpu, scale, (int64_t[]){(1 << 22) + 1}, &values, NULL));
    assert_int_equal(thread_count(), threads);
    rille_error *error = NULL;
    assert_false(rille_embed(context, &(rille_embedder){0}, &error));
    expect_error(error, RILLE_ERROR_MISMATCH, 0, "call this first");

    rille_stream_free(cpu);
    assert_non_null(strstr(lender.log, "!model.dsl:9: index 4194304 is out of bounds"));
    rille_array_free(values.array);
    rille_kernel_free(show);
    rille_kernel_free(scale);
    rille_context_free(context);
    assert_true(lender.allocations > 0);
    assert_int_equal(lender.bytes, 0);
}

static rille_builder *builder_in_function(rille_context *context, rille_function **body)
{
    rille_builder *b = rille_builder_new(context, NULL, 0, NULL);
    *body = rille_function_new(b, "body", NULL, (const rille_type *[]){TYPE(I32)}, 1);
    rille_at(b, rille_location_new(b, "model.dsl", 4, 1, NULL, NULL));
    return b;
}

static void expect_misuse(rille_builder *b, rille_function *body, const char *words)
{
    rille_error *error = NULL;
    assert_null(rille_loop_compile(b, body, &error));
    expect_error(error, RILLE_ERROR_REFUSED, 4, words);
    rille_builder_free(b);
}

TEST(a_misuse_names_its_call)
{
    rille_context *context = context_new();
    rille_function *body, *other_body;
    rille_builder *other = builder_in_function(context, &other_body),
                  *b = builder_in_function(context, &body);
    rille_unary(b, RILLE_NEGATE, rille_parameter(other, 0));
    expect_misuse(b, body, "rille_unary: a value is another builder's");
    rille_builder_free(other);

    b = builder_in_function(context, &body);
    rille_value *index = rille_parameter(b, 0);
    rille_function_new(b, "helper", TYPE(I32), NULL, 0);
    rille_return(b, index);
    expect_misuse(b, body, "rille_return: a value is another function's");

    b = builder_in_function(context, &body);
    rille_unary(b, RILLE_NEGATE, rille_parameter(b, 0));
    expect_misuse(b, body, "a block of 'body' does not end after rille_unary");

    b = builder_in_function(context, &body);
    rille_break(b);
    assert_non_null(rille_builder_error(b));
    expect_misuse(b, body, "rille_break: there is no open loop");
    rille_context_free(context);
}

TEST(lines_reach_the_ptx)
{
    rille_context *context = context_new();
    rille_kernel *sum = shifted_sum(context);
    char *ptx = rille_kernel_ptx(sum, "sm_90", NULL);
    assert_non_null(strstr(ptx, ".loc\t1 7 3\n"));
    assert_non_null(strstr(ptx, ".file\t1 \"model.dsl\""));
    assert_null(strstr(ptx, "debug"));
    free(ptx);
    rille_kernel_free(sum);
    rille_context_free(context);
}

static lua_State *state_on(rille_context *context)
{
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    rille_lua_open(L, context);
    assert_ptr_equal(rille_lua_context(L), context);
    return L;
}

static void run_lua(lua_State *L, const char *code, int arguments)
{
    assert_int_equal(luaL_loadstring(L, code), 0);
    lua_insert(L, -1 - arguments);
    if (lua_pcall(L, arguments, LUA_MULTRET, 0)) {
        luaL_callmeta(L, -1, "__tostring");
        fail_msg("%s", lua_tostring(L, -1));
    }
}

TEST(objects_pass_between_c_and_several_lua_states)
{
    rille_context *context = context_new();
    lua_State *first = state_on(context), *second = state_on(context);
    rille_array *values = counting_array(context, 4);
    rille_kernel *scale = scaling_loop(context, 2), *sum = shifted_sum(context);
    rille_lua_push_array(first, values);
    rille_lua_push_kernel(first, scale);
    rille_lua_push_kernel(first, sum);
    rille_kernel_free(scale);
    rille_kernel_free(sum);
    run_lua(
        first,
        "local rille, values, scale, sum = require 'rille', ...\n"
        "scale:parallel_for(4, values)\n"
        "assert(sum:reduce(4, values, 0, 1) == 12)\n"
        "local add = rille.kernel(function(x, n) x[0] = x[0] + n end)\n"
        "return rille.array(rille.i32, {7}), add:compile(rille.array_of(rille.i32), rille.i32),\n"
        "    rille.load_ir 'define i32 @one() { ret i32 1 }'",
        3);
    rille_array *made = rille_lua_to_array(first, 1);
    assert_null(rille_lua_to_kernel(first, 1));
    assert_true(rille_launch(rille_lua_to_kernel(first, 2), &(rille_grid){{1, 1, 1}, {1, 1, 1}, 0},
                             (rille_datum[]){{.array = made}, {.i32 = 5}}, NULL));
    rille_lua_push_array(second, made);
    rille_lua_push_module(second, rille_lua_to_module(first, 3));
    lua_close(first);
    run_lua(
        second,
        "local made, module = ...\n"
        "assert(not pcall(require('rille').configure, {runtime = {name = 'x', cuda = false}}))\n"
        "return made[0] + module:func 'one'()",
        2);
    assert_int_equal(lua_tointeger(second, -1), 13);
    assert_int_equal(element_of(values, 3), 6);
    rille_array_free(values);
    rille_context_free(context);
    lua_close(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fault_stays_on_its_stream),
        cmocka_unit_test(a_body_may_call_itself),
        cmocka_unit_test(an_array_orders_the_streams_that_use_it),
        cmocka_unit_test(the_device_is_chosen_for_each_launch),
        cmocka_unit_test(an_embedder_lends_memory_symbols_and_a_log),
        cmocka_unit_test(a_misuse_names_its_call),
        cmocka_unit_test(lines_reach_the_ptx),
        cmocka_unit_test(objects_pass_between_c_and_several_lua_states),
    };
    return lacks_wanted_gpu() ? SKIPPED : cmocka_run_group_tests(tests, NULL, NULL);
}

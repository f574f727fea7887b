#include "lua/setup.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/types.h"
#include "lua/streams.h"

int check_counts(lua_State *L, const struct binding *binding, int index, const char *what,
                 int64_t counts[RILLE_MAX_RANK])
{
    if (!is_table_at(L, index)) {
        counts[0] = check_count(L, binding, index, what);
        return 1;
    }
    size_t rank = lua_objlen(L, index);
    size_t keys = 0;
    for (lua_pushnil(L); lua_next(L, index); lua_pop(L, 1))
        keys++;
    if (keys != rank)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "%s must be a number or a list, such as {2, 3}, with no holes or other keys",
                  what);
    if (rank < 1 || rank > RILLE_MAX_RANK)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "%s must be a number, or a list of 1 to %d, not of %zu", what, RILLE_MAX_RANK,
                  rank);
    for (int axis = 0; axis < (int)rank; axis++) {
        lua_rawgeti(L, index, axis + 1);
        counts[axis] = check_count(L, binding, -1, what);
        lua_pop(L, 1);
    }
    return (int)rank;
}

static inline bool is_word(const char *text, size_t length, const char *word)
{
    return text && length == strlen(word) && memcmp(text, word, strlen(word)) == 0;
}

/* One walk over the table both finds the fields and catches a misspelt one. */
rille_grid check_grid(lua_State *L, const struct binding *binding, int table, rille_stream **other)
{
    rille_grid grid = {{-1, 1, 1}, {-1, 1, 1}, 0};
    int value = lua_gettop(L) + 2;
    for (lua_pushnil(L); is_table_at(L, table) && lua_next(L, table); lua_pop(L, 1)) {
        double number; /* lua_tolstring would make a string of one, and derail the walk */
        size_t length = 0;
        const char *name = number_at(L, -2, &number) ? NULL : lua_tolstring(L, -2, &length);
        if (is_word(name, length, "grid"))
            check_counts(L, binding, value, "grid", grid.blocks);
        else if (is_word(name, length, "block"))
            check_counts(L, binding, value, "block", grid.threads);
        else if (is_word(name, length, "shared"))
            grid.shared_bytes = check_count(L, binding, value, "shared");
        else if (is_word(name, length, "stream"))
            *other = other_stream(L, binding, value);
        else
            raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                      "a launch takes grid, block, shared and stream, not %s", describe(L, -2));
    }
    if (grid.blocks[0] < 0 || grid.threads[0] < 0)
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "a launch needs both grid and block, as in {grid = 4, block = 256}");
    return grid;
}

const char *const library_options[] = {"checks", "fp", "racecheck"};

static bool set_limit(int *limit, rille_setting setting, int most, rille_error **error)
{
    char *end;
    long value = strtol(setting.value, &end, 10);
    *limit = (int)value;
    return (!*end && value >= 1 && value <= most) ||
           fail(error, RILLE_ERROR_ARGUMENT,
                "the option %s must be a whole number from 1 to %d, not '%s'", setting.name, most,
                setting.value);
}

bool set_code_option(struct code_options *options, rille_setting setting, rille_error **error)
{
    static const struct {
        const char *name;
        int most;
    } limits[] = {[RILLE_MOST_THREADS] = {"max_threads", 1024},
                  [RILLE_LEAST_BLOCKS] = {"min_blocks", 32},
                  [RILLE_MOST_DEPTH] = {"depth", 65536}};
    for (int i = 0; i < COUNT_OF(limits); i++)
        if (strcmp(setting.name, limits[i].name) == 0)
            return set_limit(&options->limits[i], setting, limits[i].most, error);
    for (int i = 0; i < LIBRARY_OPTIONS; i++) {
        if (strcmp(setting.name, library_options[i]) == 0) {
            strncpy(options->texts[i], setting.value, OPTION_TEXT_SIZE - 1);
            return rille_check_kernel_settings(&setting, 1, error);
        }
    }
    bool is_unique = strcmp(setting.name, "unique") == 0;
    if (!is_unique && strcmp(setting.name, "commutes") != 0)
        return fail(error, RILLE_ERROR_ARGUMENT,
                    "a kernel has no option '%s'; its options are checks, fp, racecheck, unique, "
                    "depth, max_threads and min_blocks; a loop also has stream, reduce has into, "
                    "axis and commutes, and scan has exclusive",
                    setting.name);
    int16_t *flag = is_unique ? &options->has_unique_indices : &options->commutes;
    *flag = (int16_t)(strcmp(setting.value, "true") == 0);
    return *flag || strcmp(setting.value, "false") == 0 ||
           fail(error, RILLE_ERROR_ARGUMENT, "the option %s must be true or false, not '%s'",
                setting.name, setting.value);
}

void override_options(lua_State *L, const struct binding *binding, int table,
                      struct code_options *options)
{
    if (lua_isnoneornil(L, table))
        return;
    struct settings settings;
    read_settings(L, binding, table, &settings);
    rille_error *error = NULL;
    for (int i = 0; i < settings.count; i++)
        if (!set_code_option(options, settings.items[i], &error))
            raise_error(L, binding, error);
}

int finish_launch(lua_State *L, struct binding *binding, bool succeeded, rille_error *error)
{
    if (!binding->device_announced)
        announce_device(binding);
    if (!succeeded)
        raise_error(L, binding, error);
    return 0;
}

struct text_options check_text_options(lua_State *L, const struct binding *binding, int table,
                                       int block[3])
{
    struct text_options options = {0};
    if (lua_isnoneornil(L, table))
        return options;
    if (!lua_istable(L, table))
        raise_new(L, binding, RILLE_ERROR_ARGUMENT,
                  "options are given in a table, such as {target = \"sm_90\"}, not as %s",
                  describe(L, table));
    for (lua_pushnil(L); lua_next(L, table); lua_pop(L, 1)) {
        const char *name = lua_type(L, -2) == LUA_TSTRING ? lua_tostring(L, -2) : "?";
        int64_t threads[] = {1, 1, 1};
        if (strcmp(name, "target") == 0 && lua_type(L, -1) == LUA_TSTRING) {
            options.target = lua_tostring(L, -1);
        } else if (strcmp(name, "quick") == 0 && lua_isboolean(L, -1)) {
            options.is_quick = lua_toboolean(L, -1);
        } else if (block && strcmp(name, "block") == 0) {
            check_counts(L, binding, lua_gettop(L), "block", threads);
            for (int axis = 0; axis < 3; axis++)
                block[axis] = (int)threads[axis];
        } else {
            raise_new(
                L, binding, RILLE_ERROR_ARGUMENT,
                "this has no option '%s' of that type; give a kernel's own options when making it",
                name);
        }
    }
    return options;
}

char *kernel_as_text(rille_kernel *kernel, enum text_kind kind, struct text_options options,
                     rille_error **error)
{
    if (kind == AS_IR && options.is_quick) {
        fail(error, RILLE_ERROR_ARGUMENT, QUICK_REFUSAL);
        return NULL;
    }
    return (kind == AS_IR      ? rille_kernel_ir
            : options.is_quick ? rille_kernel_quick_ptx
                               : rille_kernel_ptx)(kernel, options.target, error);
}

int give_text(lua_State *L, const struct binding *binding, char *text, rille_error *error)
{
    if (!text)
        raise_error(L, binding, error);
    lua_pushstring(L, text);
    free(text);
    return 1;
}

int give_explanation(lua_State *L, struct binding *binding, rille_kernel *kernel,
                     const rille_grid *grid, const int64_t *counts, const rille_datum *arguments)
{
    rille_error *error = NULL;
    char *text =
        rille_kernel_explain(current_stream(L, binding), kernel, grid, counts, arguments, &error);
    return give_text(L, binding, text, error);
}

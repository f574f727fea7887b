#include "config/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/nearest.h"
#include "config/targets.h"

static const struct {
    const char *name;
    const char *variable;
    const char *values[4];
    const char *choices;
} table[OPTION_COUNT] = {
    [OPTION_GPU] = {"gpu", "RILLE_GPU", {"auto", "on", "off"}, "auto, on or off"},
    [OPTION_MEMORY] = {"memory", "RILLE_MEMORY", {"device", "unified"}, "device or unified"},
    [OPTION_CHECKS] = {"checks", "RILLE_CHECKS", {"true", "false"}, "true or false"},
    [OPTION_FP] = {"fp", "RILLE_FP", {"default", "strict", "fast"}, "default, strict or fast"},
    [OPTION_PERF] = {"perf", "RILLE_PERF", {"false", "true"}, "true or false"},
    [OPTION_RACECHECK] = {"racecheck", "RILLE_RACECHECK", {"false", "true"}, "true or false"},
    [OPTION_TRACE] = {"trace", "RILLE_TRACE", {"false", "true"}, "true or false"},
    [OPTION_PROFILE] = {"profile", "RILLE_PROFILE", {"false", "true"}, "true or false"},
    [OPTION_BACKGROUND] = {"background", "RILLE_BACKGROUND", {"true", "false"}, "true or false"},
    [OPTION_CACHE] = {"cache", "RILLE_CACHE", {"true", "false"}, "true or false"},
    [OPTION_CACHE_SIZE] = {"cache_size",
                           "RILLE_CACHE_SIZE",
                           {NULL},
                           "a whole number of megabytes, from 1 to 1000000"},
    [OPTION_CACHE_DIR] = {"cache_dir",
                          "RILLE_CACHE_DIR",
                          {NULL},
                          "a path of fewer than 1,000 bytes"},
    [OPTION_VERIFY] = {"verify", "RILLE_VERIFY", {"false"}, "false, or a target such as sm_90"},
};

const char *option_name(enum option option)
{
    return table[option].name;
}

enum option option_named(const char *name)
{
    enum option option = 0;
    while (option < OPTION_COUNT && strcmp(table[option].name, name) != 0)
        option++;
    return option;
}

const char *option_value(const struct options *options, enum option option)
{
    return option == OPTION_VERIFY && *options->verify ? options->verify
           : option == OPTION_CACHE_DIR                ? options->cache_dir
           : option == OPTION_CACHE_SIZE ? options->cache_size
                                         : table[option].values[options->values[option]];
}

const char *describe_gpu_setting(int value, rille_origin origin, char text[SETTING_TEXT_SIZE])
{
    const char *word = table[OPTION_GPU].values[value];
    if (origin == RILLE_FROM_ENVIRONMENT)
        snprintf(text, SETTING_TEXT_SIZE, "%s=%s", table[OPTION_GPU].variable, word);
    else if (origin == RILLE_FROM_COMMAND_LINE)
        snprintf(text, SETTING_TEXT_SIZE, "--gpu=%s", word);
    else
        snprintf(text, SETTING_TEXT_SIZE, "gpu = \"%s\"", word);
    return text;
}

static bool set_gpu(struct options *options, rille_origin origin, int value, rille_error **error)
{
    if (origin != RILLE_FROM_PROGRAM) {
        options->outside_gpu = value;
        options->outside_gpu_origin = origin;
    } else if (options->outside_gpu != GPU_AUTO) {
        /* "auto" leaves the choice to others, and they have chosen. */
        if (value == GPU_AUTO || value == options->outside_gpu)
            return true;
        char inside[SETTING_TEXT_SIZE], outside[SETTING_TEXT_SIZE];
        return fail(
            error, RILLE_ERROR_MISMATCH, "%s contradicts %s; remove one of them",
            describe_gpu_setting(value, origin, inside),
            describe_gpu_setting(options->outside_gpu, options->outside_gpu_origin, outside));
    }
    options->values[OPTION_GPU] = value;
    options->origins[OPTION_GPU] = origin;
    return true;
}

/* The value's number, or -1 if the option has no such value. */
static int value_named(enum option option, const char *word)
{
    enum { LARGEST_CACHE = 1000000, LONGEST_PATH = 1000 };
    char *end;
    long megabytes = strtol(word, &end, 10);
    if (option == OPTION_CACHE_SIZE)
        return !*end && megabytes >= 1 && megabytes <= LARGEST_CACHE ? (int)megabytes : -1;
    if (option == OPTION_CACHE_DIR)
        return *word && strlen(word) < LONGEST_PATH ? 0 : -1;
    if (option == OPTION_VERIFY && target_named(word, &(struct target){0}, NULL))
        return 0;
    for (int value = 0; table[option].values[value]; value++)
        if (strcmp(table[option].values[value], word) == 0)
            return value;
    return -1;
}

static bool refuse_value(rille_origin origin, enum option option, const char *word,
                         rille_error **error)
{
    const char *name =
        origin == RILLE_FROM_ENVIRONMENT ? table[option].variable : table[option].name;
    const char *nearest = nearest_name(word, table[option].values);
    bool is_near = nearest && 2 * edits_between(word, nearest) <= (int)strlen(nearest);
    return fail(error, RILLE_ERROR_ARGUMENT, "%s must be %s, not '%s'%s%s%s", name,
                table[option].choices, word, is_near ? "; did you mean '" : "",
                is_near ? nearest : "", is_near ? "'?" : "");
}

static bool set_option(struct options *options, rille_origin origin, enum option option,
                       const char *word, rille_error **error)
{
    int value = value_named(option, word);
    if (value < 0)
        return refuse_value(origin, option, word, error);
    if (origin < options->origins[option])
        return true;
    if (option == OPTION_CACHE_SIZE)
        snprintf(options->cache_size, sizeof options->cache_size, "%u", (unsigned)value % 10000000);
    if (option == OPTION_CACHE_DIR)
        snprintf(options->cache_dir, sizeof options->cache_dir, "%s", word);
    if (option == OPTION_VERIFY)
        snprintf(options->verify, sizeof options->verify, "%s", strcmp(word, "false") ? word : "");
    if (option == OPTION_GPU)
        return set_gpu(options, origin, value, error);
    options->values[option] = value;
    options->origins[option] = origin;
    return true;
}

/* The option whose name, or whose variable, is most like this. */
static enum option nearest_option(const char *wrong, bool is_variable)
{
    const char *names[OPTION_COUNT + 1] = {NULL};
    for (enum option option = 0; option < OPTION_COUNT; option++)
        names[option] = is_variable ? table[option].variable : table[option].name;
    const char *nearest = nearest_name(wrong, names);
    enum option option = 0;
    while (option < OPTION_COUNT - 1 && names[option] != nearest)
        option++;
    return option;
}

bool options_set(struct options *options, rille_origin origin, const rille_setting *settings,
                 int count, rille_error **error)
{
    for (int i = 0; i < count; i++) {
        enum option option = option_named(settings[i].name);
        if (option == OPTION_COUNT)
            return fail(
                error, RILLE_ERROR_ARGUMENT,
                "there is no option '%s'; the nearest is '%s', and rille info lists them all",
                settings[i].name, table[nearest_option(settings[i].name, false)].name);
        if (!set_option(options, origin, option, settings[i].value, error))
            return false;
    }
    return true;
}

/* Other programs may have variables that begin alike, so only a near miss counts. */
static bool check_spelling(rille_error **error)
{
    for (char **entry = environ; entry && *entry; entry++) {
        char name[32];
        if (strncmp(*entry, "RILLE_", strlen("RILLE_")) != 0)
            continue;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(*entry, "="), *entry);
        const char *nearest = table[nearest_option(name, true)].variable;
        if (strcmp(name, nearest) != 0 && edits_between(name, nearest) <= 1)
            return fail(error, RILLE_ERROR_ARGUMENT, "there is no variable %s; did you mean %s?",
                        name, nearest);
    }
    return true;
}

static void choose_cache(struct options *options)
{
    const char *folder = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    char path[OPTION_PATH_SIZE] = "";
    if (folder && *folder == '/')
        snprintf(path, sizeof path, "%s/rille", folder);
    else if (home && *home == '/')
        snprintf(path, sizeof path, "%s/.cache/rille", home);
    set_option(options, RILLE_FROM_DEFAULT, OPTION_CACHE_DIR, path, NULL);
    set_option(options, RILLE_FROM_DEFAULT, OPTION_CACHE_SIZE, "512", NULL);
}

bool options_read_environment(struct options *options, rille_error **error)
{
    choose_cache(options);
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const char *word = secure_getenv(table[option].variable);
        if (word && *word && !set_option(options, RILLE_FROM_ENVIRONMENT, option, word, error))
            return false;
    }
    return check_spelling(error);
}

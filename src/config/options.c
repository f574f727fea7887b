#include "config/options.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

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
};

enum option option_named(const char *name)
{
    enum option option = 0;
    while (option < OPTION_COUNT && strcmp(table[option].name, name) != 0)
        option++;
    return option;
}

const char *option_value(const struct options *options, enum option option)
{
    return table[option].values[options->values[option]];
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

static bool set_option(struct options *options, rille_origin origin, enum option option,
                       const char *word, rille_error **error)
{
    int value = 0;
    while (table[option].values[value] && strcmp(table[option].values[value], word) != 0)
        value++;
    if (!table[option].values[value])
        return fail(error, RILLE_ERROR_ARGUMENT, "%s must be %s, not '%s'",
                    origin == RILLE_FROM_ENVIRONMENT ? table[option].variable : table[option].name,
                    table[option].choices, word);
    if (origin < options->origins[option])
        return true;
    if (option == OPTION_GPU)
        return set_gpu(options, origin, value, error);
    options->values[option] = value;
    options->origins[option] = origin;
    return true;
}

bool options_set(struct options *options, rille_origin origin, const rille_setting *settings,
                 int count, rille_error **error)
{
    for (int i = 0; i < count; i++) {
        enum option option = option_named(settings[i].name);
        if (option == OPTION_COUNT)
            return fail(error, RILLE_ERROR_ARGUMENT,
                        "there is no option '%s'; the options are gpu, memory, checks, fp, "
                        "racecheck and perf",
                        settings[i].name);
        if (!set_option(options, origin, option, settings[i].value, error))
            return false;
    }
    return true;
}

bool options_read_environment(struct options *options, rille_error **error)
{
    for (enum option option = 0; option < OPTION_COUNT; option++) {
        const char *word = getenv(table[option].variable);
        if (word && *word && !set_option(options, RILLE_FROM_ENVIRONMENT, option, word, error))
            return false;
    }
    return true;
}

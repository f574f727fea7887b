/* The options a user can set, with where each value came from. */
#ifndef RILLE_CONFIG_OPTIONS_H
#define RILLE_CONFIG_OPTIONS_H

#include "rille.h"

enum option {
    OPTION_GPU,
    OPTION_MEMORY,
    OPTION_CHECKS,
    OPTION_FP,
    OPTION_PERF,
    OPTION_RACECHECK,
    OPTION_TRACE,
    OPTION_PROFILE,
    OPTION_BACKGROUND,
    OPTION_CACHE,
    OPTION_CACHE_SIZE,
    OPTION_CACHE_DIR,
    OPTION_VERIFY,
    OPTION_COUNT
};

/* The values of each option. The first is the default. */
enum { GPU_AUTO, GPU_ON, GPU_OFF };
enum { MEMORY_DEVICE, MEMORY_UNIFIED };
enum { CHECKS_ON, CHECKS_OFF };
enum { PERF_OFF, PERF_ON };
enum { RACECHECK_OFF, RACECHECK_ON };
enum { TRACE_OFF, TRACE_ON };
enum { PROFILE_OFF, PROFILE_ON };
enum { BACKGROUND_ON, BACKGROUND_OFF };
enum { CACHE_ON, CACHE_OFF };
enum { FP_DEFAULT, FP_STRICT, FP_FAST };

enum { OPTION_PATH_SIZE = 1024, OPTION_TARGET_SIZE = 12 };

/* Zeroed options are the defaults, but for the two texts, which options_read_environment fills in.
 */
struct options {
    int values[OPTION_COUNT];
    rille_origin origins[OPTION_COUNT];
    char cache_size[8], cache_dir[OPTION_PATH_SIZE]; /* the folder is "" if the user has no home */
    char verify[OPTION_TARGET_SIZE];                 /* "" for none */
    /* What was asked for outside the program, kept even after the program has said the same. */
    int outside_gpu;
    rille_origin outside_gpu_origin;
};

bool options_read_environment(struct options *options, rille_error **error);
bool options_set(struct options *options, rille_origin origin, const rille_setting *settings,
                 int count, rille_error **error);

/* OPTION_COUNT if there is no such option. */
enum option option_named(const char *name);
const char *option_name(enum option option);
const char *option_value(const struct options *options, enum option option);

/* The gpu setting as its author wrote it: RILLE_GPU=on, --gpu=on or gpu = "on". */
enum { SETTING_TEXT_SIZE = 32 };
const char *describe_gpu_setting(int value, rille_origin origin, char text[SETTING_TEXT_SIZE]);

#endif

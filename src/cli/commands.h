/* The parts of the command that run no Lua. */
#ifndef RILLE_CLI_COMMANDS_H
#define RILLE_CLI_COMMANDS_H

#include "rille.h"

enum status { SUCCEEDED, FAILED, WRONG_USAGE, NO_GPU };

/* `words` start with "compile". */
enum status compile_files(rille_context *context, int count, char **words);

#endif

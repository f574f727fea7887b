/* rille compile: links files of LLVM IR, and writes them as PTX. */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/commands.h"

static enum status report(lua_State *L, const struct command *command, rille_error *error)
{
    const rille_location *where = error->where;
    if (wants_json(command)) {
        push_function(L, "rille.report", "place");
        lua_pushstring(L, rille_error_kind_name(error->kind));
        lua_pushstring(L, error->message);
        lua_pushstring(L, where ? where->file : NULL);
        lua_pushinteger(L, where ? where->line : 0);
        lua_call(L, 4, 1);
        fprintf(stderr, "%s\n", lua_tostring(L, -1));
    } else if (where && where->line)
        fprintf(stderr, "rille: %s:%d: %s\n", where->file, where->line, error->message);
    else
        fprintf(stderr, "rille: %s%s%s\n", where ? where->file : "", where ? ": " : "",
                error->message);
    enum status status = error->kind == RILLE_ERROR_NO_GPU ? NO_GPU : FAILED;
    rille_error_free(error);
    return status;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static char *ptx_of(rille_context *context, char **paths, int count, const char *target,
                    rille_error **error)
{
    rille_module *parts[count];
    int loaded = 0;
    while (loaded < count && (parts[loaded] = rille_module_read(context, paths[loaded], error)))
        loaded++;
    rille_module *whole = loaded < count ? NULL
                          : count > 1    ? rille_module_link(parts, count, error)
                                         : rille_module_retain(parts[0]);
    char *text = whole ? rille_module_ptx(whole, target, error) : NULL;
    rille_module_free(whole);
    while (loaded)
        rille_module_free(parts[--loaded]);
    return text;
}

enum status compile_files(lua_State *L, const struct command *command)
{
    int count = command->count - command->script;
    char **words = command->words + command->script;
    static const struct option options[] = {
        {"target", required_argument, NULL, 't'}, {"output", required_argument, NULL, 'o'}, {0}};
    const char *target = NULL, *output = NULL;
    int option;
    for (optind = 0;
         (option = getopt_long(count, words, "o:", options, NULL)) == 't' || option == 'o';)
        *(option == 't' ? &target : &output) = optarg;
    if (option != -1 || optind == count) {
        fputs("usage: rille compile FILE... [--target sm_90] [-o OUT.ptx]\n", stderr);
        return WRONG_USAGE;
    }
    const char *ending = output ? strrchr(output, '.') : NULL;
    if (ending && (strcmp(ending, ".o") == 0 || strcmp(ending, ".so") == 0 ||
                   strcmp(ending, ".h") == 0 || strcmp(ending, ".rille") == 0)) {
        fprintf(stderr, "rille: compile writes PTX; for %s, use rille export\n", output);
        return WRONG_USAGE;
    }
    for (int i = optind; output && i < count; i++) {
        if (is_same_file(words[i], output)) {
            fprintf(stderr, "rille: the output would replace the input %s\n", words[i]);
            return WRONG_USAGE;
        }
    }
    rille_error *error = NULL;
    char *text = ptx_of(command->context, words + optind, count - optind, target, &error);
    if (!text)
        return report(L, command, error);
    bool has_file = output && strcmp(output, "-") != 0;
    bool is_written = has_file ? file_save(output, 0666, &(struct iovec){text, strlen(text)}, 1)
                               : fputs(text, stdout) >= 0 && fflush(stdout) == 0;
    if (!is_written)
        fprintf(stderr, "rille: cannot write %s: %s\n", has_file ? output : "the output",
                strerror(errno));
    free(text);
    return is_written ? SUCCEEDED : FAILED;
}

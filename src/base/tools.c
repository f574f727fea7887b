#include "base/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"

enum { MOST_WORDS = 16 };
enum { INPUT, OUTPUT, LOG, FILES };

static int run(char *const *words, const char *output, const char *log)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status = 0, failure = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    while (!failure && waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    return failure ? failure : -(status != 0);
}

struct tool_result tool_run(const char *const *words, const void *input, size_t size)
{
    static const char *const names[] = {"in", "out", "log"};
    const char *temporary = secure_getenv("TMPDIR");
    char folder[PATH_MAX], paths[FILES][PATH_MAX + 4], *filled[MOST_WORDS] = {(char *)words[0]};
    snprintf(folder, sizeof folder, "%s/rille-XXXXXX", temporary ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return (struct tool_result){.failure = errno};
    for (int i = 0; i < FILES; i++)
        snprintf(paths[i], sizeof paths[i], "%s/%s", folder, names[i]);
    for (int i = 1; words[i]; i++)
        filled[i] = strcmp(words[i], "IN") == 0    ? paths[INPUT]
                    : strcmp(words[i], "OUT") == 0 ? paths[OUTPUT]
                                                   : (char *)words[i];
    struct tool_result result = {.failure = file_replace(AT_FDCWD, paths[INPUT], 0600, input, size)
                                                ? run(filled, paths[OUTPUT], paths[LOG])
                                                : errno};
    if (result.failure <= 0 &&
        !(result.bytes = file_read(open(paths[result.failure ? LOG : OUTPUT], O_RDONLY | O_CLOEXEC),
                                   &result.size)))
        result.failure = errno;
    for (int i = 0; i < FILES; i++)
        unlink(paths[i]);
    rmdir(folder);
    return result;
}

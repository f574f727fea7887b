/* Has the system's C compiler link an object into a shared library. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "config/targets.h"
#include "export/export.h"

/* 0, an error number, or -1 if the program failed. */
static int run(char *const *words, const char *log)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600);
    pid_t child;
    int status = 0, failure = posix_spawnp(&child, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    while (!failure && waitpid(child, &status, 0) < 0 && errno == EINTR)
        ;
    return failure ? failure : -(status != 0);
}

struct blob export_shared(struct export *export, struct blob object)
{
    const char *temporary = secure_getenv("TMPDIR");
    char *folder = arena_format(export->arena, "%s/rille-XXXXXX", temporary ? temporary : "/tmp");
    bool has_folder = mkdtemp(folder);
    char *input = arena_format(export->arena, "%s/in.o", folder),
         *output = arena_format(export->arena, "%s/out.so", folder),
         *log = arena_format(export->arena, "%s/log", folder);
    char *linker = (char *)host_machine_named(export->stored.host)->linker;
    int failure = has_folder && file_replace(AT_FDCWD, input, 0600, object.bytes, object.size)
                      ? run((char *[]){linker, "-shared", input, "-o", output, "-lm", NULL}, log)
                      : errno;
    size_t size = 0;
    char *bytes = file_read(open(failure ? log : output, O_RDONLY | O_CLOEXEC), &size);
    unlink(input);
    unlink(output);
    unlink(log);
    rmdir(folder);
    if (!failure && bytes)
        return export_keep(export, bytes, size);
    fail(export->error, RILLE_ERROR_ARGUMENT,
         "cannot link a shared library with %s; export an object, and link that: %s", linker,
         failure < 0 && bytes ? bytes : strerror(failure > 0 ? failure : errno));
    free(bytes);
    return (struct blob){0};
}

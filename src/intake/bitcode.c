/* LLVM's reader trusts bitcode, and crashes on about one damaged file in thirty. So a child process
 * reads it, and passes it on as text, whose parser checks what it is given. */
#include <errno.h>
#include <fcntl.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "intake/foreign.h"

enum { TRIES = 3, LEAST_SECONDS = 5, BYTES_A_SECOND = 1 << 20 };
/* The last byte that the child writes says what the rest is. */
enum { IS_TEXT = 1, IS_COMPLAINT };

static _Noreturn void convert(struct module *module, struct blob bitcode, int out)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    out = fcntl(out, F_DUPFD, STDERR_FILENO + 1);
    close(STDERR_FILENO);
    alarm(LEAST_SECONDS + (unsigned)(bitcode.size / BYTES_A_SECOND));
    LLVMResetFatalErrorHandler();
    LLVMContextSetDiscardValueNames(module->context, false);
    LLVMModuleRef read = NULL;
    LLVMParseBitcodeInContext2(
        module->context,
        LLVMCreateMemoryBufferWithMemoryRange(bitcode.bytes, bitcode.size, "", false), &read);
    /* The verifier too can crash, on debug information that makes no sense. */
    if (read)
        LLVMVerifyModule(read, LLVMReturnStatusAction, NULL);
    dprintf(out, "%s%c", read ? LLVMPrintModuleToString(read) : module->diagnostic,
            read ? IS_TEXT : IS_COMPLAINT);
    _exit(0);
}

/* What the child wrote; or NULL, with errno set. */
static char *ask_child(struct module *module, struct blob bitcode, size_t *size, int *status)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return NULL;
    pid_t child = fork();
    if (!child)
        convert(module, bitcode, ends[1]);
    int cause = errno;
    close(ends[1]);
    char *answer = file_read(ends[0], size);
    cause = child < 0 ? cause : errno;
    while (child > 0 && waitpid(child, status, 0) < 0 && errno == EINTR)
        ;
    if (child > 0 && answer)
        return answer;
    free(answer);
    errno = cause;
    return NULL;
}

char *bitcode_as_text(struct module *module, struct blob bitcode, rille_error **error)
{
    char *answer = NULL;
    size_t size = 0;
    /* A child hangs if it needs a lock that another thread had at the fork. */
    for (int tries = 0, status = SIGALRM;
         tries < TRIES && WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM; tries++) {
        free(answer);
        status = 0;
        if (!(answer = ask_child(module, bitcode, &size, &status))) {
            fail_at(error, RILLE_ERROR_MEMORY, module->origin, "cannot read this bitcode: %s",
                    strerror(errno));
            return NULL;
        }
    }
    int kind = size ? answer[size - 1] : 0;
    if (size)
        answer[size - 1] = '\0';
    if (kind == IS_TEXT)
        return answer;
    fail_at(error, RILLE_ERROR_REFUSED, module->origin,
            "this bitcode is damaged, or from a later LLVM than rille's: %s",
            kind == IS_COMPLAINT ? answer : "LLVM cannot read it");
    free(answer);
    return NULL;
}

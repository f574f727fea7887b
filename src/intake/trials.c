/* LLVM crashes on about one damaged bitcode file in thirty, and as often on text whose metadata is
 * wrong. So a child process reads those first. */
#include <errno.h>
#include <fcntl.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "intake/foreign.h"

enum { TRIES = 3, LEAST_SECONDS = 2, BYTES_A_SECOND = 1 << 20, PATIENCE = 3 };
/* The last byte that the child writes says what the rest is. */
enum { IS_TEXT = 1, IS_COMPLAINT };

struct trial {
    struct module *module;
    struct blob input;
    void (*run)(const struct trial *trial);
    bool (*read)(void *data);
    void *data;
};

static int child_out;

/* Left to itself, LLVM would run the parent's exit handlers and flush its files. */
static void complain(const char *reason)
{
    dprintf(child_out, "%s%c", reason, IS_COMPLAINT);
    _exit(0);
}

static _Noreturn void be_child(const struct trial *trial, int out)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    prctl(PR_SET_DUMPABLE, 0);
    child_out = fcntl(out, F_DUPFD, STDERR_FILENO + 1);
    close(STDERR_FILENO);
    /* The first timer ends a child that goes round in circles, and the second one that is stuck. */
    unsigned seconds = LEAST_SECONDS + (unsigned)(trial->input.size / BYTES_A_SECOND);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
    alarm(PATIENCE * seconds);
    LLVMResetFatalErrorHandler();
    LLVMInstallFatalErrorHandler(complain);
    trial->run(trial);
    _exit(0);
}

/* What the child wrote; or NULL, with errno set. */
static char *ask_once(const struct trial *trial, size_t *size, int *status)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return NULL;
    pid_t child = fork();
    if (!child)
        be_child(trial, ends[1]);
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

/* `kind` is left 0 if the child did not live to finish. */
static char *ask_child(const struct trial *trial, int *kind, rille_error **error)
{
    char *answer = NULL;
    size_t size = 0;
    /* A child is stuck if it needs a lock that another thread had at the fork. */
    for (int tries = 0, status = SIGALRM;
         tries < TRIES && WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM; tries++) {
        free(answer);
        status = 0;
        if (!(answer = ask_once(trial, &size, &status))) {
            fail_at(error, RILLE_ERROR_MEMORY, trial->module->origin,
                    "cannot start the process that checks this module: %s", strerror(errno));
            return NULL;
        }
    }
    *kind = size ? answer[size - 1] : 0;
    if (size)
        answer[size - 1] = '\0';
    return answer;
}

static void convert(const struct trial *trial)
{
    struct module *module = trial->module;
    LLVMContextSetDiscardValueNames(module->context, false);
    LLVMModuleRef read = NULL;
    LLVMParseBitcodeInContext2(
        module->context,
        LLVMCreateMemoryBufferWithMemoryRange(trial->input.bytes, trial->input.size, "", false),
        &read);
    dprintf(child_out, "%s%c", read ? LLVMPrintModuleToString(read) : module->diagnostic,
            read ? IS_TEXT : IS_COMPLAINT);
}

char *bitcode_as_text(struct module *module, struct blob bitcode, rille_error **error)
{
    int kind = 0;
    char *answer = ask_child(&(struct trial){module, bitcode, .run = convert}, &kind, error);
    if (!answer || kind == IS_TEXT)
        return answer;
    fail_at(error, RILLE_ERROR_REFUSED, module->origin,
            "this bitcode is damaged, or from a later LLVM than rille's: %s",
            kind == IS_COMPLAINT ? answer : "LLVM cannot read it");
    free(answer);
    return NULL;
}

static void rehearse(const struct trial *trial)
{
    trial->read(trial->data);
    dprintf(child_out, "%c", IS_TEXT);
}

bool is_safe_to_read(struct module *module, struct blob text, bool (*read)(void *data), void *data,
                     rille_error **error)
{
    if (!mentions_metadata(text.bytes))
        return true;
    int kind = 0;
    char *answer = ask_child(&(struct trial){module, text, rehearse, read, data}, &kind, error);
    bool has_asked = answer;
    free(answer);
    return has_asked &&
           (kind ||
            fail_at(error, RILLE_ERROR_REFUSED, module->origin,
                    "LLVM cannot read this IR's metadata, nor say where it is wrong; look for a "
                    "node (!N) of the wrong kind, or a ring or very long chain of them"));
}

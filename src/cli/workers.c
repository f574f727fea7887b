/* Runs many scripts at once. A worker is a process that runs one after another, each in a new Lua
 * state and context, so that it starts a GPU only once. One whose script fails is replaced. */
#include <alloca.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/cores.h"
#include "base/files.h"
#include "cli/commands.h"

enum { PATHS = 1, JOBS, SECONDS, REPORT };
enum { MOST_JOBS = 256 };

struct worker {
    pid_t process; /* 0 if there is none */
    int line;      /* a socket, on which it is given a file's number and answers with a status */
    int ending;    /* which is readable once the process has ended */
    int output;
    int file; /* that it is running, from 1; or 0 */
    double start;
};

static _Noreturn void work(lua_State *L, const struct command *options, int line, int output)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    if (output < 0 || !freopen("/dev/null", "r", stdin))
        _exit(FAILED);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool keeps_gpu = false;
    int folder = open(".", O_PATH | O_CLOEXEC);
    size_t size = sizeof *environ;
    while (environ[size / sizeof *environ - 1])
        size += sizeof *environ;
    char **variables = memcpy(alloca(size), (const void *)environ, size), **copy = alloca(size);
    for (int file; read(line, &file, sizeof file) == sizeof file; lua_pop(L, 1)) {
        environ = memcpy((void *)copy, (const void *)variables, size);
        if (fchdir(folder) != 0)
            _exit(FAILED);
        lua_rawgeti(L, PATHS, file);
        struct command command = *options;
        command.words = (char *[]){options->words[0], (char *)lua_tostring(L, -1), NULL};
        command.count = 2;
        command.script = 1;
        command.may_be_subcommand = false;
        command.context = NULL;
        int status = (int)run_session(&command);
        /* A context that is never freed keeps the driver's alive. */
        if (keeps_gpu || !command.context || !rille_context_stats(command.context).cuda_launches)
            rille_context_free(command.context);
        else
            keeps_gpu = true;
        fflush(NULL);
        if (status)
            _exit(status);
        send(line, &status, sizeof status, 0);
    }
    _exit(0);
}

static void start(lua_State *L, struct worker *worker)
{
    int ends[2];
    fflush(NULL);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0 ||
        (worker->output = memfd_create("output", MFD_CLOEXEC)) < 0 ||
        fcntl(worker->output, F_SETFL, O_APPEND) != 0 || (worker->process = fork()) < 0)
        luaL_error(L, "cannot start a worker: %s", strerror(errno));
    if (!worker->process)
        work(L, lua_touserdata(L, lua_upvalueindex(1)), ends[1], worker->output);
    close(ends[1]);
    worker->line = ends[0];
    worker->ending = (int)syscall(SYS_pidfd_open, worker->process, 0);
}

/* Ends it and whatever it has started, and gives its status as waitpid does. */
static int end(struct worker *worker)
{
    int status = 0;
    kill(-worker->process, SIGKILL);
    kill(worker->process, SIGKILL);
    waitpid(worker->process, &status, 0);
    close(worker->line);
    close(worker->ending);
    close(worker->output);
    worker->process = 0;
    return status;
}

/* Calls report(file, outcome, seconds, output). The outcome is an exit status, or words. */
static void finish(lua_State *L, struct worker *worker, bool is_late)
{
    int status;
    bool has_passed =
        !is_late && recv(worker->line, &status, sizeof status, MSG_DONTWAIT) == sizeof status;
    size_t size = 0;
    lseek(worker->output, 0, SEEK_SET);
    char *output = file_read(dup(worker->output), &size);
    status = has_passed && ftruncate(worker->output, 0) == 0 ? 0 : end(worker);
    lua_pushvalue(L, REPORT);
    lua_pushinteger(L, worker->file);
    if (is_late)
        lua_pushfstring(L, "it ran for more than %f seconds", lua_tonumber(L, SECONDS));
    else if (WIFSIGNALED(status))
        lua_pushfstring(L, "it crashed: %s", strsignal(WTERMSIG(status)));
    else
        lua_pushinteger(L, WEXITSTATUS(status));
    lua_pushnumber(L, seconds_now() - worker->start);
    lua_pushlstring(L, output ? output : "", output ? size : 0);
    free(output);
    worker->file = 0;
    lua_call(L, 4, 0);
}

/* Waits until some file is over, or late. */
static void collect(lua_State *L, struct worker *workers, int jobs)
{
    struct pollfd watched[MOST_JOBS][2];
    double limit = lua_tonumber(L, SECONDS), soonest = 1;
    for (int i = 0; i < jobs; i++) {
        bool is_busy = workers[i].file;
        watched[i][0] = (struct pollfd){is_busy ? workers[i].line : -1, POLLIN, 0};
        watched[i][1] = (struct pollfd){is_busy ? workers[i].ending : -1, POLLIN, 0};
        double left = workers[i].start + limit - seconds_now();
        soonest = is_busy && left < soonest ? left : soonest;
    }
    poll(watched[0], 2 * (nfds_t)jobs, soonest > 0 ? (int)(1e3 * soonest) + 1 : 0);
    for (int i = 0; i < jobs; i++) {
        bool is_over = watched[i][0].revents || watched[i][1].revents;
        if (workers[i].file && (is_over || seconds_now() > workers[i].start + limit))
            finish(L, &workers[i], !is_over);
    }
}

int run_files(lua_State *L)
{
    struct worker workers[MOST_JOBS] = {0};
    int count = (int)lua_objlen(L, PATHS), next = 1;
    int jobs = lua_tonumber(L, JOBS) < MOST_JOBS ? (int)lua_tointeger(L, JOBS) : MOST_JOBS;
    jobs = jobs ? jobs : allowed_cores();
    jobs = jobs < MOST_JOBS ? jobs : MOST_JOBS;
    for (int busy = 1; busy;) {
        busy = 0;
        for (struct worker *worker = workers; worker < workers + jobs; worker++) {
            if (!worker->file && next <= count) {
                if (!worker->process)
                    start(L, worker);
                worker->file = next++;
                worker->start = seconds_now();
                send(worker->line, &worker->file, sizeof worker->file, MSG_NOSIGNAL);
            }
            busy += worker->file != 0;
        }
        if (busy)
            collect(L, workers, jobs);
    }
    for (struct worker *worker = workers; worker < workers + jobs; worker++)
        if (worker->process)
            end(worker);
    return 0;
}

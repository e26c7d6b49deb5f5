#include "client/supervise.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/log.h"
#include "proto/process.h"

/* A program that ends by itself sooner than this, twice running, is refusing to start. */
#define START_UP_NS 20e9

enum { EXIT_NOT_FOUND = 127 };

void program_add(struct program *program, const char *argument)
{
    if (program->argc == 0)
        program->argv = alloc_grow(NULL, 0, sizeof *program->argv);
    program->argv = alloc_grow(program->argv, program->argc + 1, sizeof *program->argv);
    program->argv[program->argc++] = argument;
}

/* In the child. Its own process group keeps Ctrl-C from reaching it out of turn; and it stops when
 * we die, however we die. */
static _Noreturn void become(const struct program *program, int output)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    signal(SIGTTOU, SIG_IGN);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    execvp(program->argv[0], (char *const *)program->argv);
    log_error("cannot run %s: %s", program->argv[0], strerror(errno));
    _exit(EXIT_NOT_FOUND);
}

static enum status program_start(struct program *program, int output, struct error *err)
{
    pid_t pid = fork();
    if (pid < 0)
        return FAIL_ERRNO(err, "start %s", program->what);
    if (pid == 0)
        become(program, output);
    program->pid = pid;
    program->started_ns = clock_steady_ns();
    return WQ_OK;
}

enum status program_ask_number(struct program *program, int *number, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL_ERRNO(err, "make a pipe");
    enum status status = program_start(program, ends[1], err);
    close(ends[1]);
    char text[32] = "";
    ssize_t got = read(ends[0], text, sizeof text - 1);
    close(ends[0]);
    TRY(status);
    waitpid(program->pid, NULL, 0);
    *number = (int)strtol(text, NULL, 10);
    return got > 0 ? WQ_OK : FAIL(err, WQ_INTERNAL, "%s gave no answer", program->what);
}

static enum status restart_if_ended(struct program *program, struct error *err)
{
    int wait_status = 0;
    if (waitpid(program->pid, &wait_status, WNOHANG) != program->pid)
        return WQ_OK;
    program->pid = 0;
    char *how = process_describe_end(wait_status);
    /* mpirun reports a rank that was killed as 128 plus the signal. */
    bool killed = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) == SIGKILL
                                           : WEXITSTATUS(wait_status) == 128 + SIGKILL;
    bool early = !killed && (double)(clock_steady_ns() - program->started_ns) < START_UP_NS;
    bool refused = early && program->ended_early;
    program->ended_early = early;
    if (refused)
        error_set(err, WQ_UNAVAILABLE, "%s ended with %s while starting; it says why above",
                  program->what, how);
    else
        log_warning("%s ended with %s; starting it again", program->what, how);
    free(how);
    return refused ? WQ_UNAVAILABLE : program_start(program, STDOUT_FILENO, err);
}

static enum status run_until_signal(struct program *programs, size_t count, const sigset_t *signals,
                                    struct error *err)
{
    for (size_t i = 0; i < count; i++)
        TRY(program_start(&programs[i], STDOUT_FILENO, err));
    for (int number = SIGCHLD; number == SIGCHLD; sigwait(signals, &number))
        for (size_t i = 0; i < count; i++)
            TRY(restart_if_ended(&programs[i], err));
    return WQ_OK;
}

enum status supervise(struct program *programs, size_t count, struct error *err)
{
    static const int awaited[] = {SIGINT, SIGTERM, SIGCHLD};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(awaited); i++)
        sigaddset(&signals, awaited[i]);
    /* A blocked signal arrives even if it is ignored, as `nohup` has this one. */
    struct sigaction on_hangup;
    sigaction(SIGHUP, NULL, &on_hangup);
    if (on_hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);

    enum status status = run_until_signal(programs, count, &signals, err);
    for (size_t i = count; i-- > 0;) {
        if (programs[i].pid > 0) {
            kill(programs[i].pid, SIGTERM);
            waitpid(programs[i].pid, NULL, 0);
        }
    }
    return status;
}

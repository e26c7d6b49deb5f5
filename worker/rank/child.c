#include "worker/rank/child.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/process.h"
#include "worker/comm/rank_link.h"

/* Far more than a healthy driver takes to make or destroy a context. */
enum { PATIENCE_MS = 60000 };

static void lose_patience(uv_timer_t *timer)
{
    struct child *child = timer->data;
    if (child->channel)
        child_kill(child);
    else
        child->on_stuck(child);
}

/* Beats are counted, not seconds, so a stall of our own condemns nobody. */
static void take_pulse(uv_timer_t *timer)
{
    struct child *child = timer->data;
    double allowed = ceil(1e3 * child->options->frozen_after_s / HEARTBEAT_MS);
    if (channel_count_silence(child->channel) <= allowed)
        return;
    child->frozen = true;
    child_kill(child);
}

void child_init(struct child *child)
{
    uv_timer_init(child->loop, &child->patience);
    uv_timer_init(child->loop, &child->pulse);
    child->patience.data = child->pulse.data = child->reaping.data = child;
}

/* Off the loop, as a GPU context takes a while to die. The pid stays ours until it is reaped. */
static void await_end(uv_work_t *work)
{
    const struct child *child = work->data;
    siginfo_t info;
    while (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
}

static void reap(uv_work_t *work, int result)
{
    (void)result;
    struct child *child = work->data;
    uv_timer_stop(&child->patience);
    int wait_status = 0;
    waitpid(child->pid, &wait_status, 0);
    child->pid = 0;
    char *how = child->frozen ? text_format("a kill, since its heartbeat had stopped for %g s",
                                            child->options->frozen_after_s)
                              : process_describe_end(wait_status);
    child->frozen = false;
    child->on_end(child, how);
    free(how);
}

static void on_close(void *owner, const char *reason)
{
    (void)reason;
    struct child *child = owner;
    child->channel = NULL;
    uv_timer_stop(&child->pulse);
    child_kill(child);
    uv_timer_start(&child->patience, lose_patience, PATIENCE_MS, 0);
    uv_queue_work(child->loop, &child->reaping, await_end, reap);
}

static void on_message(void *owner, const struct message *message)
{
    struct child *child = owner;
    if (message_is(message, "started")) {
        uv_timer_stop(&child->patience);
        uv_timer_start(&child->pulse, take_pulse, HEARTBEAT_MS, HEARTBEAT_MS);
    }
    child->on_message(child, message);
    /* Its owner may have kept it waiting, for the rest of the pool. */
    if (uv_is_active((uv_handle_t *)&child->patience)) {
        uv_update_time(child->loop);
        uv_timer_start(&child->patience, lose_patience, PATIENCE_MS, 0);
    }
}

/* Ours, without the token that a shell has after `warpq env`. The caller frees the list. */
static char **environment_for_child(void)
{
    char **kept = NULL;
    size_t count = 0;
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "WARPQ_TOKEN=", strlen("WARPQ_TOKEN=")) != 0)
            *APPEND(kept, count) = *entry;
    *APPEND(kept, count) = NULL;
    return kept;
}

/* Slurm signals every process of a step, but when to stop is for the rank to say. A mask holds from
 * the child's first instruction, and for the programs that it runs, whatever handlers they set. */
static void shield_from_signals(posix_spawnattr_t *attributes)
{
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    sigaddset(&blocked, SIGINT);
    posix_spawnattr_setsigmask(attributes, &blocked);
    posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
}

/* Returns an errno. MPI's sockets stay behind. */
static int spawn(struct child *child, int socket)
{
    const struct worker_options *options = child->options;
    char **argv = alloc_zeroed((size_t)options->argc + 3, sizeof *argv);
    argv[0] = options->argv[0];
    argv[1] = "--role";
    argv[2] = (char *)child->role;
    for (int i = 1; i < options->argc; i++)
        argv[i + 2] = options->argv[i];
    char **environment = environment_for_child();

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, RANK_LINK_FD);
    posix_spawn_file_actions_addclosefrom_np(&actions, RANK_LINK_FD + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    shield_from_signals(&attributes);
    /* Not argv[0]: after an upgrade that would name another version of us. */
    int result =
        posix_spawn(&child->pid, "/proc/self/exe", &actions, &attributes, argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(environment);
    free(argv);
    return result;
}

enum status child_start(struct child *child, struct error *err)
{
    static const struct channel_events events = {.on_message = on_message, .on_close = on_close};
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return FAIL_ERRNO(err, "make a socket for the %s", child->role);
    int result = spawn(child, sockets[1]);
    close(sockets[1]);
    if (result != 0) {
        close(sockets[0]);
        child->pid = 0;
        errno = result;
        return FAIL_ERRNO(err, "start the %s", child->role);
    }
    child->channel = channel_new(child->loop, CHANNEL_PIPE, &events, child);
    uv_pipe_open((uv_pipe_t *)channel_stream(child->channel), sockets[0]);
    channel_start(child->channel);
    uv_timer_start(&child->patience, lose_patience, PATIENCE_MS, 0);
    return WQ_OK;
}

void child_send(struct child *child, json_t *head, const void *blob, size_t blob_bytes)
{
    if (child->channel)
        channel_send(child->channel, head, blob, blob_bytes);
    else
        json_decref(head);
}

void child_kill(struct child *child)
{
    if (child->pid > 0)
        kill(child->pid, SIGKILL);
    if (child->channel)
        channel_close(child->channel, "killed");
}

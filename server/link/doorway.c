#include "server/link/doorway.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/log.h"
#include "proto/message.h"

enum { REST_MS = 100 };

struct caller {
    struct doorway *doorway;
    int fd;
    uv_poll_t watch;
    uv_timer_t patience;
    int open_handles;
};

static void on_closed(uv_handle_t *handle)
{
    struct caller *caller = handle->data;
    if (--caller->open_handles == 0)
        free(caller);
}

/* Gives its descriptor. */
static int let_go(struct caller *caller)
{
    uv_close((uv_handle_t *)&caller->watch, on_closed);
    uv_close((uv_handle_t *)&caller->patience, on_closed);
    return caller->fd;
}

static void dismiss(uv_timer_t *patience)
{
    close(let_go(patience->data));
}

/* A link begins with its hello's length, whose upper bytes are zero. */
static bool speaks_http(const char *first, size_t size)
{
    return !memchr(first, 0, size);
}

static void on_readable(uv_poll_t *watch, int result, int events)
{
    (void)events;
    struct caller *caller = watch->data;
    char first[4];
    ssize_t size = result == 0 ? recv(caller->fd, first, sizeof first, MSG_PEEK) : 0;
    if (size > 0)
        caller->doorway->on_caller(caller->doorway, let_go(caller),
                                   speaks_http(first, (size_t)size));
    else if (size == 0 || errno != EAGAIN)
        close(let_go(caller));
}

static void greet(struct doorway *doorway, int fd)
{
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.doorway = doorway, .fd = fd, .open_handles = 2};
    if (uv_poll_init(doorway->watch.loop, &caller->watch, fd) != 0) {
        close(fd);
        free(caller);
        return;
    }
    uv_timer_init(doorway->watch.loop, &caller->patience);
    caller->watch.data = caller->patience.data = caller;
    uv_timer_start(&caller->patience, dismiss, (uint64_t)HEARTBEATS_MISSED_LIMIT * HEARTBEAT_MS, 0);
    uv_poll_start(&caller->watch, UV_READABLE, on_readable);
}

static void resume(uv_timer_t *rest);

/* Not `uv_listen`: out of descriptors, libuv 1.44's tries again without ever returning to the loop,
 * which alone could free some. Here callers stay in the backlog meanwhile. */
static void accept_callers(uv_poll_t *watch, int result, int events)
{
    (void)result, (void)events;
    struct doorway *doorway = CONTAINER_OF(watch, struct doorway, watch);
    for (int fd; (fd = accept4(doorway->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
        greet(doorway, fd);
    if (errno == EAGAIN || errno == ECONNABORTED)
        return;
    if (!doorway->has_warned)
        log_warning("cannot accept workers' connections: %s; will keep trying", strerror(errno));
    doorway->has_warned = true;
    uv_poll_stop(watch);
    uv_timer_start(&doorway->rest, resume, REST_MS, 0);
}

static void resume(uv_timer_t *rest)
{
    uv_poll_start(&CONTAINER_OF(rest, struct doorway, rest)->watch, UV_READABLE, accept_callers);
}

enum status doorway_start(struct doorway *doorway, uv_loop_t *loop, int fd, struct error *err)
{
    doorway->fd = fd;
    int result = uv_poll_init(loop, &doorway->watch, fd);
    if (result != 0)
        return FAIL(err, WQ_INTERNAL, "cannot accept workers: %s", uv_strerror(result));
    uv_timer_init(loop, &doorway->rest);
    resume(&doorway->rest);
    return WQ_OK;
}

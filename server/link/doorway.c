#include "server/link/doorway.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "proto/base.h"
#include "server/link/link.h"

enum {
    PATIENCE_MS = HEARTBEATS_MISSED_LIMIT * HEARTBEAT_MS,
    CROWDED_PATIENCE_MS = 500 /* A worker speaks as soon as it has connected. */
};

struct caller {
    TAILQ_ENTRY(caller) link;
    struct doorway *doorway;
    int fd;
    size_t heard_bytes;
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
    TAILQ_REMOVE(&caller->doorway->callers, caller, link);
    caller->doorway->caller_count--;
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
    return !memchr(first, 0, min_u64(size, sizeof(uint32_t)));
}

/* Or it is too long to be anything, which whoever gets it will find. */
static bool is_whole(const char *first, size_t size)
{
    struct message_prefix prefix;
    if (size < sizeof prefix)
        return false;
    if (speaks_http(first, size))
        return memmem(first, size, "\r\n\r\n", 4);
    memcpy(&prefix, first, sizeof prefix);
    size_t bytes = (size_t)prefix.head_bytes + prefix.blob_bytes;
    return bytes > LINK_HELLO_MAX_BYTES || size >= sizeof prefix + bytes;
}

/* What is peeked at stays, and would make the socket readable for ever. */
static void wake_beyond(struct caller *caller, size_t bytes)
{
    int least = (int)bytes + 1;
    if (bytes != caller->heard_bytes)
        setsockopt(caller->fd, SOL_SOCKET, SO_RCVLOWAT, &least, sizeof least);
    caller->heard_bytes = bytes;
}

static void on_readable(uv_poll_t *watch, int result, int events)
{
    (void)events;
    struct caller *caller = watch->data;
    char first[sizeof(struct message_prefix) + LINK_HELLO_MAX_BYTES];
    ssize_t size = result == 0 ? recv(caller->fd, first, sizeof first, MSG_PEEK) : 0;
    if (size < 0 && errno == EAGAIN)
        return;
    if (size <= (ssize_t)caller->heard_bytes) {
        close(let_go(caller));
    } else if (is_whole(first, (size_t)size)) {
        wake_beyond(caller, 0);
        caller->doorway->on_caller(caller->doorway, let_go(caller),
                                   speaks_http(first, (size_t)size));
    } else {
        wake_beyond(caller, (size_t)size);
    }
}

static void greet(struct acceptor *acceptor, int fd, const struct sockaddr *peer, socklen_t size)
{
    (void)peer, (void)size;
    struct doorway *doorway = CONTAINER_OF(acceptor, struct doorway, acceptor);
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.doorway = doorway, .fd = fd, .open_handles = 2};
    if (uv_poll_init(acceptor->watch.loop, &caller->watch, fd) != 0) {
        close(fd);
        free(caller);
        return;
    }
    TAILQ_INSERT_TAIL(&doorway->callers, caller, link);
    doorway->caller_count++;
    uv_timer_init(acceptor->watch.loop, &caller->patience);
    caller->watch.data = caller->patience.data = caller;
    uv_timer_start(&caller->patience, dismiss, PATIENCE_MS, 0);
    uv_poll_start(&caller->watch, UV_READABLE, on_readable);
}

static bool make_room(struct acceptor *acceptor)
{
    struct doorway *doorway = CONTAINER_OF(acceptor, struct doorway, acceptor);
    struct caller *oldest = TAILQ_FIRST(&doorway->callers);
    if (doorway->caller_count >= doorway->max_callers &&
        uv_timer_get_due_in(&oldest->patience) < PATIENCE_MS - CROWDED_PATIENCE_MS)
        dismiss(&oldest->patience);
    return doorway->caller_count < doorway->max_callers;
}

enum status doorway_start(struct doorway *doorway, uv_loop_t *loop, int fd, struct error *err)
{
    TAILQ_INIT(&doorway->callers);
    doorway->acceptor =
        (struct acceptor){.callers = "workers", .on_connection = greet, .has_room = make_room};
    return acceptor_start(&doorway->acceptor, loop, fd, err);
}

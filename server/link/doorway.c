#include "server/link/doorway.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/message.h"

struct caller {
    struct doorway *doorway;
    uv_tcp_t socket;
    uv_timer_t patience;
    int open_handles;
};

static void on_closed(uv_handle_t *handle)
{
    struct caller *caller = handle->data;
    if (--caller->open_handles == 0)
        free(caller);
}

static void dismiss(uv_timer_t *patience)
{
    struct caller *caller = patience->data;
    uv_close((uv_handle_t *)&caller->socket, on_closed);
    uv_close((uv_handle_t *)&caller->patience, on_closed);
}

/* A link begins with its hello's length, whose upper bytes are zero. */
static bool speaks_http(const char *first, size_t size)
{
    return !memchr(first, 0, size);
}

/* Given no room, libuv reports that there is something to read, and leaves it unread. */
static void offer_no_room(uv_handle_t *handle, size_t wanted, uv_buf_t *buffer)
{
    (void)handle, (void)wanted;
    *buffer = uv_buf_init(NULL, 0);
}

static void on_readable(uv_stream_t *socket, ssize_t result, const uv_buf_t *buffer)
{
    (void)buffer;
    struct caller *caller = socket->data;
    char first[4];
    int fd = -1;
    uv_fileno((uv_handle_t *)socket, &fd);
    ssize_t size = recv(fd, first, sizeof first, MSG_PEEK);
    if (result == UV_ENOBUFS && size < 0 && errno == EAGAIN)
        return;
    fd = size > 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    dismiss(&caller->patience);
    if (fd >= 0)
        caller->doorway->on_caller(caller->doorway, fd, speaks_http(first, (size_t)size));
}

static void on_connection(uv_stream_t *server, int result)
{
    if (result < 0)
        return;
    struct caller *caller = NEW(struct caller);
    *caller = (struct caller){.doorway = server->data, .open_handles = 2};
    uv_tcp_init(server->loop, &caller->socket);
    uv_timer_init(server->loop, &caller->patience);
    caller->socket.data = caller->patience.data = caller;
    uv_timer_start(&caller->patience, dismiss, (uint64_t)HEARTBEATS_MISSED_LIMIT * HEARTBEAT_MS, 0);
    if (uv_accept(server, (uv_stream_t *)&caller->socket) != 0 ||
        uv_read_start((uv_stream_t *)&caller->socket, offer_no_room, on_readable) != 0)
        dismiss(&caller->patience);
}

enum status doorway_start(struct doorway *doorway, uv_loop_t *loop, int fd, struct error *err)
{
    uv_tcp_init(loop, &doorway->server);
    doorway->server.data = doorway;
    int result = uv_tcp_open(&doorway->server, fd);
    if (result == 0)
        result = uv_listen((uv_stream_t *)&doorway->server, SOMAXCONN, on_connection);
    return result == 0 ? WQ_OK
                       : FAIL(err, WQ_INTERNAL, "cannot accept workers: %s", uv_strerror(result));
}

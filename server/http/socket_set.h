/* An epoll set within the loop, for watching sockets that are libmicrohttpd's. Unlike libuv's own
 * watchers, it forgets a socket that is closed, and hands over only as many events as are asked. */
#ifndef WARPQ_SERVER_HTTP_SOCKET_SET_H
#define WARPQ_SERVER_HTTP_SOCKET_SET_H

#include <stdbool.h>
#include <sys/epoll.h>
#include <uv.h>

#include "proto/error.h"

struct socket_set {
    int fd;
    uv_poll_t poll;
};

/* `on_events` is called in every turn in which there are some. Its handle's `data` is `owner`. */
enum status socket_set_start(struct socket_set *set, uv_loop_t *loop, uv_poll_cb on_events,
                             void *owner, struct error *err);

/* False if the kernel will watch no more. */
bool socket_set_add(const struct socket_set *set, int fd, uint32_t events, void *context);
void socket_set_remove(const struct socket_set *set, int fd);

#endif

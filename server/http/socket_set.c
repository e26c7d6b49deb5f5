#include "server/http/socket_set.h"

enum status socket_set_start(struct socket_set *set, uv_loop_t *loop, uv_poll_cb on_events,
                             void *owner, struct error *err)
{
    set->fd = epoll_create1(EPOLL_CLOEXEC);
    if (set->fd < 0)
        return FAIL_ERRNO(err, "make an epoll set");
    uv_poll_init(loop, &set->poll, set->fd);
    set->poll.data = owner;
    uv_poll_start(&set->poll, UV_READABLE, on_events);
    return WQ_OK;
}

bool socket_set_add(const struct socket_set *set, int fd, uint32_t events, void *context)
{
    struct epoll_event event = {.events = events, .data.ptr = context};
    return epoll_ctl(set->fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

void socket_set_remove(const struct socket_set *set, int fd)
{
    epoll_ctl(set->fd, EPOLL_CTL_DEL, fd, NULL);
}

#include "server/link/acceptor.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/log.h"

enum { REST_MS = 20, MAX_IN_A_TURN = 16 };

static void resume(uv_timer_t *rest);

static void rest(struct acceptor *acceptor)
{
    uv_poll_stop(&acceptor->watch);
    uv_timer_start(&acceptor->rest, resume, REST_MS, 0);
}

/* False if it is no use to try again in this turn. */
static bool accept_one(struct acceptor *acceptor)
{
    if (acceptor->has_room && !acceptor->has_room(acceptor)) {
        rest(acceptor);
        return false;
    }
    struct sockaddr_storage peer;
    socklen_t size = sizeof peer;
    int fd = accept4(acceptor->fd, (struct sockaddr *)&peer, &size, SOCK_CLOEXEC | SOCK_NONBLOCK);
    if (fd >= 0) {
        acceptor->on_connection(acceptor, fd, (struct sockaddr *)&peer, size);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        if (!acceptor->has_warned)
            log_warning("cannot accept connections of %s: %s; will keep trying", acceptor->callers,
                        strerror(errno));
        acceptor->has_warned = true;
        rest(acceptor);
    }
    return fd >= 0;
}

static void accept_some(uv_poll_t *watch, int result, int events)
{
    (void)result, (void)events;
    for (int i = 0; i < MAX_IN_A_TURN; i++)
        if (!accept_one(CONTAINER_OF(watch, struct acceptor, watch)))
            return;
}

static void resume(uv_timer_t *rest)
{
    uv_poll_start(&CONTAINER_OF(rest, struct acceptor, rest)->watch, UV_READABLE, accept_some);
}

enum status acceptor_start(struct acceptor *acceptor, uv_loop_t *loop, int fd, struct error *err)
{
    acceptor->fd = fd;
    int result = uv_poll_init(loop, &acceptor->watch, fd);
    if (result != 0)
        return FAIL(err, WQ_INTERNAL, "cannot accept %s: %s", acceptor->callers,
                    uv_strerror(result));
    uv_timer_init(loop, &acceptor->rest);
    resume(&acceptor->rest);
    return WQ_OK;
}

void acceptor_stop(struct acceptor *acceptor)
{
    uv_close((uv_handle_t *)&acceptor->watch, NULL);
    uv_close((uv_handle_t *)&acceptor->rest, NULL);
    close(acceptor->fd);
}

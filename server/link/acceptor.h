/* Accepts connections, a few in each turn of the loop. Not `uv_listen`: out of descriptors, libuv
 * 1.44's tries again without ever returning to the loop, which alone could free some. Here callers
 * stay in the backlog meanwhile. */
#ifndef WARPQ_SERVER_LINK_ACCEPTOR_H
#define WARPQ_SERVER_LINK_ACCEPTOR_H

#include <uv.h>

#include "proto/error.h"

struct acceptor {
    /* Set these, then start it. `on_connection` takes over `fd`, which does not block. */
    const char *callers; /* For the log. */
    void (*on_connection)(struct acceptor *, int fd, const struct sockaddr *, socklen_t);
    bool (*has_room)(struct acceptor *); /* May be NULL. It is asked again after a pause. */

    int fd;
    uv_poll_t watch;
    uv_timer_t rest;
    bool has_warned;
};

/* Takes over `fd`, which is listening. */
enum status acceptor_start(struct acceptor *acceptor, uv_loop_t *loop, int fd, struct error *err);
void acceptor_stop(struct acceptor *acceptor);

#endif

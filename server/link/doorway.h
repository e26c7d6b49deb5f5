/* Accepts on the workers' port, which carries both their links and their HTTP transfers, and tells
 * the two apart by a connection's first bytes. */
#ifndef WARPQ_SERVER_LINK_DOORWAY_H
#define WARPQ_SERVER_LINK_DOORWAY_H

#include <uv.h>

#include "proto/error.h"

struct doorway {
    /* Set this, then start it. It takes over `fd`, from which nothing has been read. */
    void (*on_caller)(struct doorway *, int fd, bool speaks_http);

    int fd;
    uv_poll_t watch;
    uv_timer_t rest;
    bool has_warned;
};

/* Takes over `fd`, which is listening. */
enum status doorway_start(struct doorway *doorway, uv_loop_t *loop, int fd, struct error *err);

#endif

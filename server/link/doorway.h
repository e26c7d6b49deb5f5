/* The workers' port carries both their links and their HTTP transfers. A caller stays here until it
 * has sent a whole first frame or request head, so a stranger who says little costs only a socket,
 * and that briefly. */
#ifndef WARPQ_SERVER_LINK_DOORWAY_H
#define WARPQ_SERVER_LINK_DOORWAY_H

#include <sys/queue.h>

#include "server/link/acceptor.h"

struct doorway {
    /* Set these, then start it. `on_caller` takes over `fd`, from which nothing has been read. */
    void (*on_caller)(struct doorway *, int fd, bool speaks_http);
    unsigned max_callers;

    struct acceptor acceptor;
    TAILQ_HEAD(, caller) callers; /* Oldest first. */
    unsigned caller_count;
};

/* Takes over `fd`, which is listening. */
enum status doorway_start(struct doorway *doorway, uv_loop_t *loop, int fd, struct error *err);

#endif

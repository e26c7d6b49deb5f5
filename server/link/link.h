/* Accepts workers. Nothing that a peer says gets further until it has shown the key and our version
 * of the protocol. */
#ifndef WARPQ_SERVER_LINK_LINK_H
#define WARPQ_SERVER_LINK_LINK_H

#include <sys/queue.h>

#include "proto/channel.h"
#include "proto/id.h"

#define LINK_HELLO_MAX_BYTES (16 << 10)

struct link {
    /* Set these, then start it. `on_join` makes the `worker` that the other two are given. */
    char key[SECRET_SIZE];
    enum status (*on_join)(struct link *, struct channel *, json_t *identity, void **worker,
                           struct error *);
    void (*on_message)(void *worker, const struct message *);
    void (*on_leave)(void *worker, const char *reason);

    uv_timer_t heartbeat;
    LIST_HEAD(, peer) peers;
    uint64_t refusal;    /* A hash of the last that was logged, */
    uint64_t refusal_ms; /* and when. */
};

void link_start(struct link *link, uv_loop_t *loop);

/* Takes over `fd`, a connection whose first frame has arrived. */
void link_admit(struct link *link, int fd);

#endif

/* The executor that runs users' code. It starts when first needed and serves one owner. Once it
 * ends, another is started at once, since more such jobs tend to follow. */
#ifndef WARPQ_WORKER_RANK_GUEST_H
#define WARPQ_WORKER_RANK_GUEST_H

#include "worker/rank/child.h"

struct guest {
    struct child child; /* Set its `on_stuck`. */

    /* Set these. `failure` says what its end means for a task that it held or was started for. */
    json_t *start_order;
    void (*on_ready)(struct guest *);
    void (*on_message)(struct guest *, const struct message *);
    void (*on_end)(struct guest *, const struct error *failure, bool had_started);

    enum { GUEST_ABSENT, GUEST_STARTING, GUEST_READY, GUEST_ENDING } state;
    char *owner; /* NULL until it has served one. */
    struct error refusal;
    bool dismissed;
};

void guest_init(struct guest *guest, uv_loop_t *loop, const struct worker_options *options);

/* If it cannot take the owner's job now, one that can is on its way. */
enum status guest_claim(struct guest *guest, const char *owner, bool *ready, struct error *err);

void guest_replace(struct guest *guest);

/* Asks it to end, and starts no other. */
void guest_dismiss(struct guest *guest);

#endif

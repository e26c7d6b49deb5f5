/* A small job wakes some ten threads, and waiting for their cores to wake can be a third of its
 * time. So a thread that has just had work polls for a moment before it sleeps, where there are
 * cores to spare. Check with `tests/bench/run turnaround`. */
#ifndef WARPQ_PROTO_LINGER_H
#define WARPQ_PROTO_LINGER_H

#include <stdbool.h>
#include <uv.h>

/* When a thread that begins to linger now should stop. */
uint64_t linger_deadline(void);

/* Lets other threads run. False once the deadline has passed. */
bool linger_on(uint64_t deadline_ns);

struct loop_linger {
    uv_idle_t idle;
    uint64_t deadline_ns;
};

void loop_linger_init(struct loop_linger *linger, uv_loop_t *loop);

/* Keeps the loop polling from now until the deadline. */
void loop_linger_renew(struct loop_linger *linger);

#endif

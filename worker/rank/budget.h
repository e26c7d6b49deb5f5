/* The rank's two executors share one allowance of device memory. Each keeps its block between
 * tasks, and the idle one gives it back when the other finds no room. */
#ifndef WARPQ_WORKER_RANK_BUDGET_H
#define WARPQ_WORKER_RANK_BUDGET_H

#include "worker/rank/child.h"

struct budget {
    struct holder {
        struct child *child; /* Set both. */
        int64_t bytes;       /* At most. */
        json_t *room;        /* The word that it waits for, if it does. */
    } holders[2];
};

int64_t budget_held_by_other(struct budget *budget, const struct child *child);

/* Takes note of any message from an executor. True if it was meant for the budget alone. */
bool budget_hear(struct budget *budget, const struct child *child, const struct message *message);

/* Asks the other to give its memory back, as before the child makes its context. */
void budget_make_room(struct budget *budget, const struct child *child);

/* The child holds nothing any more. */
void budget_release(struct budget *budget, const struct child *child);

#endif

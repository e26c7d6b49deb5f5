/* The rank's two executors share one allowance of device memory. Each keeps its blocks between
 * tasks, and the idle one gives them back when the other finds no room. */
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

/* Takes note of any message from an executor. True if nobody else needs it. */
bool budget_hear(struct budget *budget, const struct child *child, const struct message *message);

/* Before the child makes its context: the other gives its memory back if the card is full. */
void budget_ease(struct budget *budget, const struct child *child);

/* The child holds nothing any more. */
void budget_release(struct budget *budget, const struct child *child);

#endif

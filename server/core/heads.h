/* The jobs that one decision looks at, in order: from each line of the queue, the first of the user
 * who has had least. One user's go by their urgency, which says nothing between users. */
#ifndef WARPQ_SERVER_CORE_HEADS_H
#define WARPQ_SERVER_CORE_HEADS_H

#include "server/core/cluster.h"

struct head {
    struct ticket *ticket;
    double standing_s; /* These two are its user's, or 0 without a contest. */
    uint64_t served;
};

struct heads {
    size_t next, count;
    struct head items[QUEUE_MAX_LINES];
};

/* Leaves out the jobs that no pool could hold, and those of paused users. */
void heads_find(const struct queue *queue, const struct cluster *cluster, struct heads *heads);

/* NULL after the last. */
static inline struct ticket *heads_take(struct heads *heads)
{
    return heads->next < heads->count ? heads->items[heads->next++].ticket : NULL;
}

/* The last that was taken found seats kept for other users; see turns.h. It must not hide their
 * jobs, so the next of those in its line joins the heads. */
void heads_add_keeper(const struct queue *queue, const struct cluster *cluster,
                      struct heads *heads);

#endif

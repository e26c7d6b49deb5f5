/* Jobs that are stuck in a worker's line. They still compete with those in the queue; but not in
 * a contest, which keeps their wait short instead. */
#ifndef WARPQ_SERVER_CORE_STRAGGLERS_H
#define WARPQ_SERVER_CORE_STRAGGLERS_H

#include "server/core/cluster.h"

/* Among one back end's seats: the most urgent backlog, and the next. Either may be NULL. */
struct stragglers {
    const struct place *first, *second;
    int64_t lowest_priority; /* Of any that is stuck. */
};

void stragglers_find(const struct cluster *cluster, struct stragglers by_backend[BACKEND_COUNT]);

/* Whether an idle seat that is not reserved could start the first. */
bool stragglers_can_move(struct cluster *cluster, const struct stragglers *stragglers);

/* The most urgent that such a seat could start. This visits every straggler, so it is for those
 * that the first hides: one that needs less than the first does, or would now take a GPU. */
struct ticket *stragglers_find_movable(struct cluster *cluster, struct seat **seat);

/* A job that would start before the ticket's at one of `seats`, though its priority is lower. */
struct ticket *stragglers_find_usurper(const struct cluster *cluster,
                                       const struct stragglers *stragglers,
                                       const struct ticket *ticket, const uint64_t *seats,
                                       struct seat **seat);

/* Takes from `seats` those whose lines must drain: for a straggler that outranks the ticket, or
 * that many have overtaken. */
void stragglers_keep_clear(const struct cluster *cluster, const struct stragglers *stragglers,
                           const struct ticket *ticket, uint64_t *seats);

/* The next that `seat_find_late` gives, at the places that are still to be reviewed. */
struct ticket *stragglers_find_late(struct cluster *cluster, struct seat **seat);

#endif

/* Chooses the next job and its workers. A gang gets all its workers at once or none, and while it
 * waits, the workers that it will need take nothing less urgent. A job may line up at a busy
 * worker, to be read ahead; if it is then in the way, or could start elsewhere, it is recalled. */
#ifndef WARPQ_SERVER_CORE_SCHEDULE_H
#define WARPQ_SERVER_CORE_SCHEDULE_H

#include "server/core/cluster.h"

struct placement {
    struct ticket *ticket;

    /* `ticket->gpus` of them, zone by zone and then by rank: neighbours exchange the most. */
    struct seat *seats[GANG_MAX_MEMBERS];
};

enum decision {
    DECISION_NONE,
    DECISION_PLACE, /* The caller takes the ticket off the queue, and adds the seats' duties. */
    DECISION_RECALL /* The caller takes it from its duty at the one seat, and queues it again. */
};

/* Call before each round of decisions, with a steady clock: the one that the seats are given. */
void schedule_advance(struct queue *queue, struct cluster *cluster, double now_s);

/* Whether time alone may change a decision. If so, the caller soon tells the seats their first
 * tasks' ages, and decides again. */
bool schedule_needs_watch(const struct cluster *cluster);

/* A round goes on until this gives DECISION_NONE. */
enum decision schedule_next(const struct queue *queue, struct cluster *cluster,
                            struct placement *placement);

#endif

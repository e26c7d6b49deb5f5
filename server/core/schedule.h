/* Chooses the next job and its workers. A gang gets all its workers at once or none, and while it
 * waits, the workers that it will need take nothing less urgent. */
#ifndef WARPQ_SERVER_CORE_SCHEDULE_H
#define WARPQ_SERVER_CORE_SCHEDULE_H

#include "server/core/cluster.h"
#include "server/core/queue.h"

struct placement {
    struct ticket *ticket;
    struct seat *seats[GANG_MAX_MEMBERS]; /* `ticket->gpus` of them, in rank order. */
};

/* The caller takes the ticket off the queue and counts the tasks on the seats. */
bool schedule_next(const struct queue *queue, struct cluster *cluster, struct placement *placement);

#endif

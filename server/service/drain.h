/* Workers that leave in good order. They get no more jobs, and losing one costs a job nothing. */
#ifndef WARPQ_SERVER_SERVICE_DRAIN_H
#define WARPQ_SERVER_SERVICE_DRAIN_H

#include "server/service/worker.h"

/* The worker's `leaving`. */
void drain_hear_leaving(struct worker *worker, const json_t *leaving);

/* Its `idle`: has its whole pool had no job for `limit_s`? If so all of it drains at once, so that
 * no job can come between. If not, the worker is told how things stand, and asks again later. */
void drain_hear_idle(struct worker *worker, const json_t *question);

/* Closes the link of a worker that is leaving and has nothing left to do. */
void drain_release_if_done(struct worker *worker);

#endif

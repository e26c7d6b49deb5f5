/* Attempts: a job in the hands of its workers. An attempt lasts until each member has reported or
 * gone. Once its job has let go of it, nothing that it reports or writes has any effect. */
#ifndef WARPQ_SERVER_SERVICE_DISPATCH_H
#define WARPQ_SERVER_SERVICE_DISPATCH_H

#include "server/service/job.h"
#include "server/service/worker.h"

/* Starts whatever can start. Call after anything that may have made room. */
void dispatch_jobs(struct service *service);

/* A worker's word about one of its attempts. */
void dispatch_hear(struct worker *worker, const struct message *message);

/* The worker has left the cluster. */
void dispatch_lose(struct worker *worker, const char *reason);

/* Takes a job from the queue or from its workers, and ends it. Harmless if it is already ending. */
void dispatch_cancel(struct job *job);

#endif

/* A job in the hands of its workers. An attempt lasts until each member has reported or gone. Once
 * its job has let go of it, nothing that it reports or writes has any effect. */
#ifndef WARPQ_SERVER_SERVICE_ATTEMPT_H
#define WARPQ_SERVER_SERVICE_ATTEMPT_H

#include "server/service/job.h"
#include "server/service/worker.h"

/* The job has left the queue. If it only lines up at its worker, its state stays `queued`. */
void attempt_start(struct job *job, struct seat *const *seats);

/* The job lets go of its attempt, and the workers are told to stop. */
void attempt_abandon(struct job *job);

/* The same for one that has not begun, which goes back to the queue. */
void attempt_recall(struct job *job);
void attempt_recall_all(struct service *service, const struct user *user);

/* A worker's word about one of its attempts. */
void attempt_hear(struct worker *worker, const struct message *message);

/* Whether some worker has yet to report on it. */
bool attempt_is_out(const struct service *service, const char *id);

/* The worker drains. Jobs that have not begun there go back to the queue now, and the others will
 * not be charged if they have to. */
void attempt_excuse_all(struct worker *worker);

/* The worker has left the cluster. */
void attempt_lose_all(struct worker *worker, const char *reason);

/* A brief job's start is stored only if somebody is about to look. */
void attempt_store_starts(struct service *service);

#endif

/* Acts on the scheduler's decisions. */
#ifndef WARPQ_SERVER_SERVICE_DISPATCH_H
#define WARPQ_SERVER_SERVICE_DISPATCH_H

#include "server/service/job.h"

void dispatch_init(struct service *service);

/* Starts whatever can start. Call after anything that may have made room. */
void dispatch_jobs(struct service *service);

/* The same, once the loop has heard all that is ready: one pass serves many workers' news. */
void dispatch_soon(struct service *service);

/* An admin has changed the user's quota. */
void dispatch_hear_quota(struct service *service, struct user *user);

/* Takes a job from the queue or from its workers, for the caller to end. False if it is already
 * ending. It may have been reserving workers, so dispatch afterwards. */
bool dispatch_withdraw(struct job *job);

/* That, and its ending. */
void dispatch_cancel(struct job *job);

#endif

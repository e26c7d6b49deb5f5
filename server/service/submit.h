/* Takes a request's jobs: all of them or none. */
#ifndef WARPQ_SERVER_SERVICE_SUBMIT_H
#define WARPQ_SERVER_SERVICE_SUBMIT_H

#include "server/service/service.h"

/* Answers with the job or the list, once it is on disk and has ended or `wait_s` has passed. `body`
 * ends in NUL. `key` is the Idempotency-Key, or NULL. */
void submit_jobs(struct asker *asker, const char *body, size_t body_bytes, const char *key,
                 double wait_s);

#endif

/* Requests about jobs that exist. */
#ifndef WARPQ_SERVER_SERVICE_JOBS_H
#define WARPQ_SERVER_SERVICE_JOBS_H

#include "server/service/service.h"
#include "server/store/job_search.h"

void jobs_get(struct asker *asker, const char *id, double wait_s);

/* Answers with the job as it ended, which it may already have. */
void jobs_cancel(struct asker *asker, const char *id);

/* Answers with how many it cancelled, once that is durable. */
void jobs_cancel_all(struct asker *asker, struct job_filter filter);

void jobs_delete(struct asker *asker, const char *id);
void jobs_trace(struct asker *asker, const char *id);

#endif

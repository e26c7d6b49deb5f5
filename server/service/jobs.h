/* Requests about one job that exists. */
#ifndef WARPQ_SERVER_SERVICE_JOBS_H
#define WARPQ_SERVER_SERVICE_JOBS_H

#include "server/service/service.h"

void jobs_get(struct asker *asker, const char *id, double wait_s);

/* Answers with the job as it ended, which it may already have. */
void jobs_cancel(struct asker *asker, const char *id);

void jobs_delete(struct asker *asker, const char *id);
void jobs_trace(struct asker *asker, const char *id);

#endif

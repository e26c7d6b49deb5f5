/* How a job becomes live: from a request, or from the database after a restart. */
#ifndef WARPQ_SERVER_SERVICE_SUBMIT_H
#define WARPQ_SERVER_SERVICE_SUBMIT_H

#include "server/service/service.h"

/* Answers with the job once it is on disk and has ended or `wait_s` has passed. */
void submit_job(struct asker *asker, const char *request, size_t request_bytes, double wait_s);

/* Queues every job that had not ended. Call before the store starts. */
enum status recover_jobs(struct service *service, struct database *database, struct error *err);

#endif

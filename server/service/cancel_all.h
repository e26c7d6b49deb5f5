/* Cancels every live job that matches a filter. */
#ifndef WARPQ_SERVER_SERVICE_CANCEL_ALL_H
#define WARPQ_SERVER_SERVICE_CANCEL_ALL_H

#include "server/service/job.h"

/* Answers with how many that was, once it is durable. */
void cancel_all(struct asker *asker, struct job_filter filter);

#endif

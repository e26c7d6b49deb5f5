/* Lists jobs, at once or when those that match have ended. */
#ifndef WARPQ_SERVER_SERVICE_LISTING_H
#define WARPQ_SERVER_SERVICE_LISTING_H

#include "server/service/job.h"
#include "server/store/job_search.h"

/* Answers once no match is queued or running, or after `wait_s`. */
void listing_begin(struct asker *asker, const struct job_filter *filter, struct page page,
                   double wait_s);

/* The job's state has changed, and the store has been told unless it is first in a line. */
void listing_hear(const struct job *job);

#endif

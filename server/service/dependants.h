/* Jobs that read other jobs' outputs. One is held out of the queue until all its parents have
 * succeeded, and is then planned again, with their outputs in place of their promises. */
#ifndef WARPQ_SERVER_SERVICE_DEPENDANTS_H
#define WARPQ_SERVER_SERVICE_DEPENDANTS_H

#include "server/service/job.h"

/* For a job that has just been admitted, after its parents were. */
void dependants_queue_or_hold(struct job *job);

/* The job's end is durable. */
void dependants_hear_end(const struct job *parent);

#endif

/* Records how a job ended. Its outputs are adopted in the same commit. */
#ifndef WARPQ_SERVER_SERVICE_ENDING_H
#define WARPQ_SERVER_SERVICE_ENDING_H

#include "server/service/results.h"

/* For all three, the job is neither queued nor with workers, and is freed some time later. They
 * take over `account`. */
void ending_cancel(struct job *job);
void ending_fail(struct job *job, const struct error *failure, struct account account);

/* Takes over `outputs`, and the files that the attempt wrote for them. */
void ending_succeed(struct job *job, const char *attempt_id, struct data_rows outputs,
                    struct account account);

#endif

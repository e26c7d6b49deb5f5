/* Records how a job ended. Its outputs are adopted in the same commit. */
#ifndef WARPQ_SERVER_SERVICE_ENDING_H
#define WARPQ_SERVER_SERVICE_ENDING_H

#include "server/service/job.h"
#include "server/store/data_table.h"

/* For all three, the job is neither queued nor with workers, and is freed some time later. */
void ending_cancel(struct job *job);
void ending_fail(struct job *job, const struct error *failure);

/* Takes over `outputs`, the files that the attempt wrote for them, `info` and `metrics`. */
void ending_succeed(struct job *job, const char *attempt_id, struct data_rows outputs, json_t *info,
                    json_t *metrics);

#endif

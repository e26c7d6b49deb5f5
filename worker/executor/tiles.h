/* Runs a product that is too large to stream by rows. Both inputs come from the host in tiles, and
 * each tile of the output is summed on the device before it leaves. */
#ifndef WARPQ_WORKER_EXECUTOR_TILES_H
#define WARPQ_WORKER_EXECUTOR_TILES_H

#include "worker/executor/runner.h"

/* When it returns, all is read and queued; kernels and saves may still be at work. */
enum status tiles_pass(struct runner *runner, struct task *task, struct pass *pass,
                       struct error *err);

#endif

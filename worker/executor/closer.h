/* The thread that sees tasks end, and sends each one's `done`. Those that end together share a
 * flush of the tracer and a write to the rank. After a task that spoils the executor, it ends the
 * process.
 */
#ifndef WARPQ_WORKER_EXECUTOR_CLOSER_H
#define WARPQ_WORKER_EXECUTOR_CLOSER_H

#include "worker/executor/runner.h"

enum status closer_start(struct runner *runner, struct error *err);

#endif

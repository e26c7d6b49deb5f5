/* Makes a new executor ready for tasks, on the device that its rank gives it. */
#ifndef WARPQ_WORKER_EXECUTOR_OPENING_H
#define WARPQ_WORKER_EXECUTOR_OPENING_H

#include "worker/executor/runner.h"
#include "worker/options.h"

/* Awaits the rank's `start`, and answers `started`, after a failure too. `runner` has only its
 * `is_guest`; afterwards all its threads are at work. */
enum status opening_run(struct runner *runner, const struct worker_options *options,
                        struct error *err);

#endif

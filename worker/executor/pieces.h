/* A user's kernel with `split`, as a step of a pass that streams: each chunk is one of its pieces.
 */
#ifndef WARPQ_WORKER_EXECUTOR_PIECES_H
#define WARPQ_WORKER_EXECUTOR_PIECES_H

#include "worker/executor/runner.h"

/* Before the first piece, with the whole inputs on the device. */
enum status pieces_open(struct runner *runner, struct task *task, const struct plan_step *step,
                        struct error *err);

/* After the last: adds up the members' sums and judges their checks, alike on every member. */
enum status pieces_close(struct runner *runner, struct task *task, const struct plan_step *step,
                         struct error *err);

#endif

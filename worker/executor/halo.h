/* A filter in a gang. Each member holds only its own rows of the image, so they can stay from a
 * step or a job before. Its first and last rows are made from seams: copies of its own edges beside
 * its neighbours' halos, which travel while the rows between are made. */
#ifndef WARPQ_WORKER_EXECUTOR_HALO_H
#define WARPQ_WORKER_EXECUTOR_HALO_H

#include "worker/executor/runner.h"

/* An image that is read in bands brings its halos from its source. */
static inline bool halo_is_needed(const struct task *task, const struct pass *pass,
                                  const struct plan_step *step)
{
    return step->layout.filter && task->gang.members > 1 && !pass->banded;
}

uint64_t halo_seam_bytes(const struct plan_step *step);

/* Starts to fill the seams. The member's rows are on the device, and the task has its turn. */
enum status halo_exchange(struct runner *runner, struct task *task, const struct plan_step *step,
                          struct error *err);

/* Makes the rows of `call`, which lacks only its image. After the last of a member's rows, the
 * queue has waited for the exchange. */
enum status halo_filter(struct runner *runner, struct task *task, const struct plan_step *step,
                        const struct op_call *call, struct error *err);

#endif

/* Compares outputs with what the job expects of them, on the device. */
#ifndef WARPQ_WORKER_GUEST_EXPECT_H
#define WARPQ_WORKER_GUEST_EXPECT_H

#include "worker/guest/inspect.h"
#include "worker/guest/launcher.h"

/* Only queues. `verdicts` is pinned, and has a place for each output. It takes either the outputs
 * that are `summed` or the others. */
enum status expect_compare(const struct launcher *launcher, bool summed, struct verdict *verdicts,
                           struct error *err);

/* `later` is on elements after those of `verdict`, which may start zeroed. */
void expect_merge(struct verdict *verdict, const struct verdict *later);

/* Gives `info` its "check", if anything is expected. WQ_CHECK_FAILED unless each mismatch is one
 * that the job only wants reported. */
enum status expect_judge(const struct user_kernel *user, const struct verdict *verdicts,
                         json_t *info, struct error *err);

#endif

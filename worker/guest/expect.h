/* Compares outputs with what the job expects of them, on the device. */
#ifndef WARPQ_WORKER_GUEST_EXPECT_H
#define WARPQ_WORKER_GUEST_EXPECT_H

#include "worker/guest/inspect.h"
#include "worker/guest/launcher.h"

/* Only queues. `verdicts` is pinned, and has a place for each output. */
enum status expect_compare(const struct launcher *launcher, struct verdict *verdicts,
                           struct error *err);

/* Gives `info` its "check", if anything is expected. WQ_CHECK_FAILED unless each mismatch is one
 * that the job only wants reported. */
enum status expect_judge(const struct user_kernel *user, const struct verdict *verdicts,
                         json_t *info, struct error *err);

#endif

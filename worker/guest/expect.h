/* Compares outputs with what the job expects of them, on the device. */
#ifndef WARPQ_WORKER_GUEST_EXPECT_H
#define WARPQ_WORKER_GUEST_EXPECT_H

#include "worker/guest/launcher.h"

/* Gives `info` its "check", if anything is expected. WQ_CHECK_FAILED unless each mismatch is one
 * that the job only wants reported. */
enum status expect_check(const struct launcher *launcher, json_t *info, struct error *err);

#endif

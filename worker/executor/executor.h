/* The child that holds the device and runs tasks. It may be killed at any moment. */
#ifndef WARPQ_WORKER_EXECUTOR_EXECUTOR_H
#define WARPQ_WORKER_EXECUTOR_EXECUTOR_H

#include "worker/options.h"

/* Only a guest takes tasks that hold a user's code. */
int executor_main(const struct worker_options *options, bool is_guest);

#endif

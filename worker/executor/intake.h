/* The thread that reads the rank's messages. It ends the process when the rank is gone. */
#ifndef WARPQ_WORKER_EXECUTOR_INTAKE_H
#define WARPQ_WORKER_EXECUTOR_INTAKE_H

#include "worker/executor/runner.h"

enum status intake_start(struct runner *runner, struct error *err);

#endif

/* What the executor runs tasks with. It lasts as long as the process. */
#ifndef WARPQ_WORKER_EXECUTOR_RUNNER_H
#define WARPQ_WORKER_EXECUTOR_RUNNER_H

#include "worker/executor/card_lock.h"
#include "worker/executor/line.h"

struct runner {
    struct device *device;
    const struct comm *comm;
    struct instruments instruments;
    struct depot depot;
    struct mover mover;
    struct line line;
    struct card_lock card_lock;
    uint64_t chunk_bytes; /* 0 to go by the job. */
    bool is_guest;
    _Atomic int64_t last_guest_task_us; /* How long it took; 0 if there was none. */
    bool has_records_out; /* The last task that queued anything left them to the closer. */
};

#endif

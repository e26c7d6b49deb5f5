/* An attempt's files at the daemon, by HTTP; see docs/remote-data.md. Any thread may make these
 * calls, which block. A broken transfer is tried again, and is WQ_WORKER_LOST if it stays broken.
 */
#ifndef WARPQ_WORKER_EXECUTOR_REMOTE_H
#define WARPQ_WORKER_EXECUTOR_REMOTE_H

#include "proto/runs.h"
#include "worker/executor/fate.h"

/* It borrows from its task. */
struct remote {
    const char *url; /* The attempt's. NULL if the task uses the daemon's folder. */
    const char *capability;
    const struct fate *fate; /* A stopped task's transfers are given up. */
    size_t file;
};

enum status remote_read(const struct remote *remote, struct runs runs, struct range range, void *to,
                        struct error *err);
enum status remote_write(const struct remote *remote, struct runs runs, struct range range,
                         const void *from, struct error *err);

/* Has the daemon "open", "check" or "sync" the file. `answer` may be NULL. */
enum status remote_ask(const struct remote *remote, const char *verb, char *answer,
                       size_t answer_size, struct error *err);

/* WQ_DISK_FULL unless the daemon's folder has that much free. */
enum status remote_check_room(const struct remote *remote, uint64_t bytes, struct error *err);

#endif

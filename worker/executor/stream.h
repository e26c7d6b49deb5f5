/* Runs a pass that streams, for any ops, from their descriptors alone. While one chunk is in the
 * kernels, later ones are being read and copied in, and earlier ones copied out and written. */
#ifndef WARPQ_WORKER_EXECUTOR_STREAM_H
#define WARPQ_WORKER_EXECUTOR_STREAM_H

#include "worker/executor/runner.h"

/* When it returns, all is read and queued; kernels and saves may still be at work. */
enum status stream_pass(struct runner *runner, struct task *task, struct pass *pass,
                        struct error *err);

#endif

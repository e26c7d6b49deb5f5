/* A `path` input, which either this process or the daemon reads; see proto/path_file.h. */
#ifndef WARPQ_WORKER_EXECUTOR_USER_FILE_H
#define WARPQ_WORKER_EXECUTOR_USER_FILE_H

#include "proto/plan.h"
#include "worker/executor/array_io.h"

/* `io` is unopened, or remote. */
enum status user_file_open(const struct plan_array *array, struct array_io *io, char *version,
                           size_t version_size, struct error *err);

/* WQ_BAD_INPUT if it has been written to since it was opened. */
enum status user_file_check(const struct plan_array *array, const struct array_io *io,
                            struct error *err);

#endif

/* The file of a `path` input. Unlike a stored array, it can change at any time. Whoever reads it,
 * a worker or the daemon on a worker's behalf, must ignore SIGIO. */
#ifndef WARPQ_PROTO_PATH_FILE_H
#define WARPQ_PROTO_PATH_FILE_H

#include "proto/plan.h"

#define PATH_VERSION_SIZE 88

struct path_file {
    int fd;
    int64_t modified_ns;

    /* A text that any later change to the file changes, or empty where that cannot be promised. */
    char version[PATH_VERSION_SIZE];
};

/* Opens it, if it still holds an array like the one that the job was planned for. */
enum status path_file_open(const struct plan_array *array, struct path_file *file,
                           struct error *err);

/* WQ_BAD_INPUT if it has been written to since it was opened. */
enum status path_file_check(const struct plan_array *array, int fd, int64_t modified_ns,
                            struct error *err);

#endif

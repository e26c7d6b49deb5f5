/* The folders that `path` inputs may lie under. A path counts for where it leads, once every link
 * and every `..` in it has been followed. */
#ifndef WARPQ_SERVER_SERVICE_ALLOWED_PATHS_H
#define WARPQ_SERVER_SERVICE_ALLOWED_PATHS_H

#include <stddef.h>

#include "proto/error.h"

/* It does not change once the daemon serves, so any thread may read it. */
struct allowed_paths {
    char **folders; /* Resolved. */
    size_t count;
    const char *state_folder; /* It holds everybody's data, so it is never allowed. */
};

enum status allowed_paths_add(struct allowed_paths *allowed, const char *folder, struct error *err);

bool allowed_paths_cover(const struct allowed_paths *allowed, const char *resolved);

/* This blocks. A path that leads elsewhere is WQ_FORBIDDEN, whether or not anything is there. The
 * caller frees `*resolved`, after an error too. */
enum status allowed_paths_resolve(const struct allowed_paths *allowed, const char *path,
                                  char **resolved, struct error *err);

#endif

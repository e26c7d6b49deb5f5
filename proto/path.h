/* Opens a user's file by a path that has been resolved and allowed. */
#ifndef WARPQ_PROTO_PATH_H
#define WARPQ_PROTO_PATH_H

#include "proto/error.h"

/* For reading. It follows no link, so one that appeared since the path was checked leads nowhere.
 * Anything but a regular file is WQ_BAD_INPUT. The caller closes `*fd` unless it is -1. */
enum status path_open_resolved(const char *path, int *fd, struct error *err);

#endif

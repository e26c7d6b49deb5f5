/* Sends a user's file to /v1/data. */
#ifndef WARPQ_CLIENT_UPLOAD_H
#define WARPQ_CLIENT_UPLOAD_H

#include "client/api.h"

/* Refuses what cannot be read. `*path` is what to open: "-" stands for the standard input. */
enum status upload_check_file(const char *given, const char **path, struct error *err);

/* `target` holds the options. Tells the user any warnings. The reply describes the upload. */
enum status upload_file(struct api *api, const char *given, const char *target, struct error *err);

#endif

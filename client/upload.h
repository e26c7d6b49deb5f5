/* Sends a user's file to /v1/data. */
#ifndef WARPQ_CLIENT_UPLOAD_H
#define WARPQ_CLIENT_UPLOAD_H

#include "client/api.h"

/* Refuses what cannot be read, or says in `part` how to read it. "-" is the standard input. */
enum status upload_check_file(const char *given, struct part *part, struct error *err);

/* `target` holds the options. Tells the user any warnings. The reply describes the upload. */
enum status upload_file(struct api *api, const char *given, const char *target, struct error *err);

#endif

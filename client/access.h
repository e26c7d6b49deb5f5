/* Where the daemon is, and our token. */
#ifndef WARPQ_CLIENT_ACCESS_H
#define WARPQ_CLIENT_ACCESS_H

#include "proto/error.h"

struct access {
    char *url;   /* It does not end in a slash. */
    char *token; /* It may be empty. */
};

/* Both replace what `access` holds. `state` is NULL for the default folder, and then the second
 * lets WARPQ_URL and WARPQ_TOKEN come first. */
enum status access_from_state(struct access *access, const char *state, struct error *err);
enum status access_find(struct access *access, const char *state, struct error *err);

bool access_is_in_environment(void);

void access_release(struct access *access);

#endif

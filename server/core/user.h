/* What a user is to every layer: a name, the roles of their tokens, and how much they may use. */
#ifndef WARPQ_SERVER_CORE_USER_H
#define WARPQ_SERVER_CORE_USER_H

#include <stdint.h>

#include "proto/error.h"

#define USER_NAME_SIZE 65

/* `name` is UTF-8. */
enum status user_check_name(const char *name, struct error *err);

/* Whose the first token is, and so all that was stored when there was no other. */
#define FIRST_USER "admin"

/* Each may do all that those before it may, though only an admin sees as much as a viewer. */
enum role { ROLE_VIEWER, ROLE_USER, ROLE_ADMIN, ROLE_COUNT };

extern const char *const role_names[ROLE_COUNT + 1];

/* 0 is no limit. */
struct quota {
    int64_t jobs; /* That have not ended. */
    int64_t stored_bytes;
    double run_s; /* Of GPUs, in a day. */
};

/* In a user's own quota: whatever the daemon's flags say. */
#define QUOTA_UNSET (-1)

#endif

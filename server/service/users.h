/* Everybody who has had a token or a job. A user stays in memory, at one address, until the daemon
 * ends. */
#ifndef WARPQ_SERVER_SERVICE_USERS_H
#define WARPQ_SERVER_SERVICE_USERS_H

#include <stdatomic.h>

#include "server/core/share.h"
#include "server/service/service.h"

/* Any thread may read the name. */
struct user {
    char name[USER_NAME_SIZE];
    struct quota own_quota;
    struct quota quota; /* In force: their own, with the daemon's where that is unset. */

    int64_t live_jobs;                /* With those on their way to the store. */
    atomic_uint_fast64_t queue_bytes; /* The memory that those take. */
    uint64_t stored_bytes;
    uint64_t promised_bytes; /* The outputs of live jobs. */
    uint64_t arriving_bytes; /* Files on their way in. */
    struct holdings {
        unsigned requests, waits;
        uint64_t bytes;
    } held;                            /* By requests under way. */
    int64_t run_day;                   /* Since 1970, in UTC. */
    double run_s;                      /* Of GPUs, on that day. */
    double run_counted_s, run_saved_s; /* See run_quota.c. */
    struct share share;
};

enum status users_load(struct service *service, struct database *database, struct error *err);

/* NULL if there is none; or the second makes one. */
struct user *users_find(const struct service *service, const char *name);
struct user *users_get(struct service *service, const char *name);

/* In the order of their names. */
void users_visit(const struct service *service, void (*visit)(void *context, struct user *),
                 void *context);

void users_apply_quota(const struct service *service, struct user *user, struct quota own);

/* Stores the run time as it is now. Nothing waits for that. */
void users_save(struct service *service, const struct user *user);

#endif

/* What the loop knows of the room that each user has. It refuses a body that cannot fit before it
 * arrives; the last word is said in the commit, on what is stored. */
#ifndef WARPQ_SERVER_SERVICE_ROOM_H
#define WARPQ_SERVER_SERVICE_ROOM_H

#include "server/formats/import_options.h"
#include "server/service/job.h"

/* A body on its way, which counts against its user's quota. It starts zeroed. */
struct room_claim {
    struct user *user;
    uint64_t bytes;
};

/* Raises the claim to `bytes` in all, or is WQ_QUOTA or WQ_DISK_FULL. A request that `may_repeat`
 * an earlier one need not fit beside what that stored. */
enum status room_claim(struct room_claim *claim, const struct asker *asker, uint64_t bytes,
                       bool may_repeat, struct error *err);
void room_release(struct room_claim *claim);

/* On any thread. The first keeps a conversion from writing out what could never be stored, and the
 * second completes the refusal of one that has met the quota. */
void room_limit_import(struct import_options *options, const struct service *service,
                       int64_t quota_bytes);
enum status room_explain_import(enum status status, struct error *err);

/* What a job's end will add to its user's holding, as far as its shapes tell. */
uint64_t room_promised_by(const struct job *job);

/* Gives the users their new figures. */
void room_hear(struct service *service, const struct holdings_news *news);

#endif

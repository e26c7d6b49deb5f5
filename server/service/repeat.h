/* Idempotency-Key: a request that is sent again gives the jobs that it gave before. Both calls are
 * made in the store call that would insert them, so two that race cannot both be first. */
#ifndef WARPQ_SERVER_SERVICE_REPEAT_H
#define WARPQ_SERVER_SERVICE_REPEAT_H

#include "server/service/draft.h"

#define REPEAT_MAX_KEY_BYTES 255

struct keyed_request {
    const char *owner, *key;
    bool is_list;
    const struct draft *drafts;
    size_t count;
};

/* Replaces `earlier` with a job for each draft, or with none if the key is new. WQ_CONFLICT if the
 * request is not the same JSON, with the same files. */
enum status repeat_find(struct database *database, const struct keyed_request *request,
                        struct job_records *earlier, struct error *err);

/* The drafts have just been stored. */
enum status repeat_note(struct database *database, const struct keyed_request *request,
                        struct error *err);

#endif

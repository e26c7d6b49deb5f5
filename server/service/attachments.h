/* What a form brings to a submission. Its files are stored in the commit that stores its job, and
 * are deleted with that job. */
#ifndef WARPQ_SERVER_SERVICE_ATTACHMENTS_H
#define WARPQ_SERVER_SERVICE_ATTACHMENTS_H

#include "server/service/incoming.h"

#define ATTACHMENTS_KEY "form"

/* All zeros for a request that is no form. It owns all that it points to. */
struct attachments {
    char *body; /* The job's JSON, which names the files as `data`. */
    struct incoming **files;
    size_t count;

    /* It is stored among the bindings of the job's files, as ATTACHMENTS_KEY, which no path is. It
     * has "warnings". If there are files and an Idempotency-Key it also has a "fingerprint", which
     * is the same for the same form, though the files' ids are not. */
    json_t *note;
};

/* Takes over `file`, which is imported. */
void attachments_add(struct attachments *attachments, struct incoming *file);

/* In a store call: before the job is planned, and once it has its row. */
enum status attachments_store(const struct attachments *attachments, struct database *database,
                              const struct asker *asker, struct error *err);
enum status attachments_give(const struct attachments *attachments, struct database *database,
                             int64_t job_seq, struct error *err);

/* The files are removed unless `committed`. */
void attachments_release(struct attachments *attachments, bool committed);

#endif

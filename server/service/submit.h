/* Takes a request's jobs: all of them or none. */
#ifndef WARPQ_SERVER_SERVICE_SUBMIT_H
#define WARPQ_SERVER_SERVICE_SUBMIT_H

#include "proto/plan.h"
#include "server/service/attachments.h"

struct submit_terms {
    const char *key; /* The Idempotency-Key, or NULL. */
    double wait_s;

    /* NULL, or it may refuse a job by its plan, on any thread. A list is then refused too. */
    enum status (*vet)(struct asker *, const struct plan *, struct error *);
};

/* Answers with the job or the list, once it is on disk and has ended or the wait is over. `body`
 * ends in NUL. */
void submit_jobs(struct asker *asker, const char *body, size_t body_bytes,
                 struct submit_terms terms);

/* The same for a form. Takes over what `attachments` holds. */
void submit_form(struct asker *asker, struct attachments attachments, struct submit_terms terms);

#endif

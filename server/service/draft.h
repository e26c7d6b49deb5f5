/* One job of a submission, on its way from text to a row. Most are planned before they reach the
 * store's thread. One that names stored things is planned there, where nothing can be deleted
 * between the check and the insert. */
#ifndef WARPQ_SERVER_SERVICE_DRAFT_H
#define WARPQ_SERVER_SERVICE_DRAFT_H

#include "server/formats/job_list.h"
#include "server/service/job.h"
#include "server/service/path_inputs.h"
#include "server/service/submit.h"

/* What may be converted on the thread at hand. Each allows those before it. */
enum reach { REACH_NOTHING, REACH_EDGES, REACH_PATHS };

/* What the drafts of one submission share. */
struct drafting {
    struct asker *asker;
    struct submit_terms terms;
    struct attachments attachments;
    int64_t received_us;
    int64_t quota_bytes; /* The user's, which only the loop may read. */
    struct path_inputs paths;
    json_t *offers; /* See `references`. It lasts for one run of the store call. */
    enum reach reach;
    enum reach wanted_reach; /* By the input that was beyond it. */
};

/* Set its `text`, and zero the rest. */
struct draft {
    struct job_text text;
    json_t *files; /* Its share of the bindings. */
    bool needs_database;

    /* Its `record` has ended already if an input is bad or a job that it needs has failed. */
    struct job *job;
    enum status code;
    char *promise;
    uint64_t promised_bytes;

    int64_t seq;            /* Set it before the draft is stored. */
    struct job_record copy; /* If it has a `seq`, this is stored, and `job` is left alone. */
};

/* WQ_UNAVAILABLE if an input is beyond the `reach`, or its file is `awaited`. */
enum status draft_prepare(struct draft *draft, struct drafting *drafting, json_t *request,
                          struct error *err);

/* So that its job may be taken before it is stored. Not for one that needs the database. */
void draft_copy_record(struct draft *draft);

/* In a store call. */
enum status draft_store(struct draft *draft, const struct drafting *drafting,
                        struct database *database, struct error *err);

/* And its job, unless that has been taken. */
void draft_release(struct draft *draft);

#endif

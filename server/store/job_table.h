/* Jobs in the database. Somebody else's job is WQ_NOT_FOUND; an `owner` of NULL is anybody. */
#ifndef WARPQ_SERVER_STORE_JOB_TABLE_H
#define WARPQ_SERVER_STORE_JOB_TABLE_H

#include "proto/plan.h"
#include "server/core/record.h"
#include "server/store/database.h"

/* A page of a listing, newest first. */
struct page {
    int64_t before_seq;
    int64_t limit;
};

struct job_records {
    struct job_record *items;
    size_t count;
};

void job_records_release(struct job_records *records);

/* What a job was made from. The last two are JSON, or NULL; see server/service/references.h. */
struct job_request {
    char *body;
    size_t body_bytes;
    char *outputs, *files;

    /* For an insert: what its end will add to its user's holding, and their quota or 0. */
    uint64_t promised_bytes;
    int64_t quota_bytes;
};

void job_request_release(struct job_request *request);

/* The highest `seq` that any job has had; 0 if there was none. */
enum status job_table_last_seq(struct database *database, int64_t *seq, struct error *err);

/* Also pins the stored arrays and the jobs that the plan reads. WQ_QUOTA or WQ_DISK_FULL, with
 * nothing changed, if there is no room for it. */
enum status job_table_insert(struct database *database, const struct job_record *record,
                             const struct job_request *request, const struct plan *plan,
                             struct error *err);

/* Writes all that can change. WQ_NOT_FOUND if the job's insert failed. */
enum status job_table_update(struct database *database, const struct job_record *record,
                             struct error *err);

/* These replace what their result held. The caller releases it, after an error too. Only the second
 * reads the job's trace. */
enum status job_table_get(struct database *database, const char *owner, const char *id,
                          struct job_record *record, struct error *err);
enum status job_table_get_traced(struct database *database, const char *owner, const char *id,
                                 struct job_record *record, struct error *err);
enum status job_table_request(struct database *database, int64_t seq, struct job_request *request,
                              struct error *err);

/* So do these: the jobs that have not ended, and a run of numbers. Both are oldest first. */
enum status job_table_live(struct database *database, struct job_records *records,
                           struct error *err);
enum status job_table_run(struct database *database, int64_t first_seq, int64_t count,
                          struct job_records *records, struct error *err);

/* A job's outputs as it has them if it succeeded, else as it promised them. The caller frees them.
 */
struct job_offer {
    enum job_state state;
    char *outputs;
};

enum status job_table_offer(struct database *database, const char *owner, const char *id,
                            struct job_offer *offer, struct error *err);
enum status job_table_promise(struct database *database, int64_t seq, const char *outputs,
                              struct error *err);

/* WQ_CONFLICT, naming the other, if a live job waited for it. */
enum status job_table_check_unused(struct database *database, int64_t seq, struct error *err);

/* What it counts for, without its arrays. */
enum status job_table_stored_bytes(struct database *database, int64_t seq, int64_t *bytes,
                                   struct error *err);

/* The part of that which an update writes. */
int64_t job_table_changing_bytes(const struct job_record *record);

/* It has ended, and its arrays have been deleted. */
enum status job_table_delete(struct database *database, const struct job_record *record,
                             struct error *err);

/* When the job that has waited longest was submitted; 0 if none waits. */
enum status job_table_oldest_queued(struct database *database, int64_t *submitted_us,
                                    struct error *err);

/* In the order in which jobs ended. All zeros is before the first. */
struct job_place {
    int64_t finished_us, seq;
};

/* Moves `place` on to that user's next ended job, if there is one. */
enum status job_table_next_ended(struct database *database, const char *owner,
                                 struct job_place *place, bool *found, struct error *err);

/* These add every job to the holdings. */
enum status job_table_count_stored(struct database *database, struct error *err);
enum status job_table_count_promised(struct database *database, struct error *err);

#endif

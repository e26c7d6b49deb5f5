/* Jobs in the database. Somebody else's job is WQ_NOT_FOUND. */
#ifndef WARPQ_SERVER_STORE_JOB_TABLE_H
#define WARPQ_SERVER_STORE_JOB_TABLE_H

#include "proto/plan.h"
#include "server/core/record.h"
#include "server/store/database.h"

#define FILTER_MAX_LABELS 8

/* Sets the record's `seq`, and pins the stored arrays that the plan reads. */
enum status job_table_insert(struct database *database, struct job_record *record,
                             const char *request, size_t request_bytes, const struct plan *plan,
                             struct error *err);

/* Writes all that can change. A job that has ended lets go of its inputs. */
enum status job_table_update(struct database *database, const struct job_record *record,
                             struct error *err);

/* Replaces what `record` held. The caller releases it, after an error too. */
enum status job_table_get(struct database *database, const char *owner, const char *id,
                          struct job_record *record, struct error *err);

/* Its outputs' rows go with it. */
enum status job_table_delete(struct database *database, int64_t seq, struct error *err);

/* What is NULL matches everything. */
struct job_filter {
    const char *owner, *state, *op;
    struct {
        const char *key, *value;
    } labels[FILTER_MAX_LABELS];
    size_t label_count;
};

/* A page of a listing, newest first. */
struct page {
    int64_t before_seq;
    int64_t limit;
};

/* Appends to `*records`, which the caller releases and frees, after an error too. */
enum status job_table_list(struct database *database, const struct job_filter *filter,
                           struct page page, struct job_record **records, size_t *count,
                           struct error *err);
enum status job_table_count(struct database *database, const struct job_filter *filter,
                            int64_t counts[JOB_STATE_COUNT], struct error *err);

/* The caller frees `*request`. */
enum status job_table_request(struct database *database, int64_t seq, char **request, size_t *bytes,
                              struct error *err);

/* When the job that has waited longest was submitted; 0 if none waits. */
enum status job_table_oldest_queued(struct database *database, int64_t *submitted_us,
                                    struct error *err);

#endif

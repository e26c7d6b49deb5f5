#include "server/store/job_table.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "server/store/job_rows.h"
#include "server/store/key_table.h"

/* A job counts for its texts. Its labels stand in four places. The two functions below
 * must agree with these. */
#define CHANGING_BYTES                                                                             \
    "ifnull(length(CAST(printf('%s%s%s%s%s%s%s',"                                                  \
    " workers, error, jobs.outputs, info, metrics, log, trace) AS BLOB)), 0)"
#define SELECT_STORED_BYTES                                                                        \
    "SELECT ?1 + 4 * length(CAST(labels AS BLOB)) + ifnull(length(body), 0)"                       \
    " + ifnull(length(CAST(printf('%s%s', warnings, files) AS BLOB)), 0) + " CHANGING_BYTES        \
    ", owner FROM jobs LEFT JOIN requests ON job = seq"

static int64_t bytes_of(const char *text)
{
    return text ? (int64_t)strlen(text) : 0;
}

int64_t job_table_changing_bytes(const struct job_record *record)
{
    return bytes_of(record->workers) + bytes_of(record->error) + bytes_of(record->outputs) +
           bytes_of(record->info) + bytes_of(record->metrics) + bytes_of(record->log) +
           bytes_of(record->trace);
}

static int64_t fixed_bytes(const struct job_record *record, const struct job_request *request)
{
    return HOLDINGS_JOB_BYTES + 4 * bytes_of(record->labels) + bytes_of(record->warnings) +
           (int64_t)request->body_bytes + bytes_of(request->files);
}

void job_records_release(struct job_records *records)
{
    for (size_t i = 0; i < records->count; i++)
        record_release(&records->items[i]);
    free(records->items);
    *records = (struct job_records){0};
}

void job_request_release(struct job_request *request)
{
    free(request->body);
    free(request->outputs);
    free(request->files);
    *request = (struct job_request){0};
}

static enum status insert_labels(struct database *database, const struct job_record *record,
                                 struct error *err)
{
    json_t *labels = record->labels[1] == '}' ? NULL : json_loads(record->labels, 0, NULL);
    enum status status = WQ_OK;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (labels, key, value)
        if (status == WQ_OK)
            status = sql_run(
                database, "INSERT INTO labels VALUES (?, ?, ?)",
                SQL_VALUES(SQL_INT(record->seq), SQL_STR(key), SQL_STR(json_string_value(value))),
                NULL, NULL, err);
    json_decref(labels);
    return status;
}

static enum status insert_pins(struct database *database, int64_t seq, const struct plan *plan,
                               struct error *err)
{
    for (size_t i = 0; i < plan->array_count; i++) {
        const struct plan_array *array = &plan->arrays[i];
        if (plan_array_is_stored(array) || array->origin == ARRAY_PROMISED)
            TRY(sql_run(database,
                        plan_array_is_stored(array)
                            ? "INSERT OR IGNORE INTO needs VALUES (?, ?)"
                            : "INSERT OR IGNORE INTO parents SELECT ?, seq FROM jobs WHERE id = ?",
                        SQL_VALUES(SQL_INT(seq), SQL_STR(array->id)), NULL, NULL, err));
    }
    return WQ_OK;
}

enum status job_table_last_seq(struct database *database, int64_t *seq, struct error *err)
{
    *seq = 0;
    return sql_integer(database, "SELECT seq FROM sqlite_sequence WHERE name = 'jobs'", NULL, seq,
                       err);
}

enum status job_table_insert(struct database *database, const struct job_record *record,
                             const struct job_request *request, const struct plan *plan,
                             struct error *err)
{
    struct amounts amounts = {fixed_bytes(record, request) + bytes_of(record->error),
                              record_has_ended(record) ? 0 : request->promised_bytes};
    TRY(holdings_check(database, record->owner, (uint64_t)amounts.stored + amounts.promised,
                       request->quota_bytes, err));
    TRY(reserve_admit_new(database, (uint64_t)amounts.stored, err));
    TRY(sql_run(database,
                "INSERT INTO jobs (seq, id, owner, op, gpus, priority, wanted_backend, state, "
                "submitted_us, finished_us, labels, user_code, error, warnings, promised_bytes)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?)",
                SQL_VALUES(SQL_INT(record->seq), SQL_STR(record->id), SQL_STR(record->owner),
                           SQL_STR(record->op), SQL_INT(record->gpus), SQL_INT(record->priority),
                           SQL_STR(backend_names[record->wanted_backend]),
                           SQL_STR(job_state_names[record->state]), SQL_INT(record->submitted_us),
                           SQL_INT(record->finished_us), SQL_STR(record->labels),
                           SQL_INT(record->user_code), SQL_STR(record->error),
                           SQL_STR(record->warnings), SQL_INT(amounts.promised)),
                NULL, NULL, err));
    holdings_add(database, record->owner, amounts);
    TRY(sql_run(database, "INSERT INTO requests VALUES (?, ?, ?, ?)",
                SQL_VALUES(SQL_INT(record->seq), SQL_BYTES(request->body, request->body_bytes),
                           SQL_STR(request->outputs), SQL_STR(request->files)),
                NULL, NULL, err));
    TRY(insert_labels(database, record, err));
    TRY(insert_pins(database, record->seq, plan, err));
    return job_counts_change(database, record, record->state, 1, err);
}

static enum status read_state(sqlite3_stmt *row, void *state, struct error *err)
{
    (void)err;
    *(enum job_state *)state = (enum job_state)job_rows_word(row, 0, job_state_names);
    return WQ_OK;
}

static enum status refuse_id(const char *id, struct error *err)
{
    return FAIL(err, WQ_NOT_FOUND, "there is no job '%.64s'", id);
}

struct before {
    enum job_state state;
    struct amounts changing;
};

static enum status read_before(sqlite3_stmt *row, void *context, struct error *err)
{
    struct before *before = context;
    before->changing =
        (struct amounts){sqlite3_column_int64(row, 1), (uint64_t)sqlite3_column_int64(row, 2)};
    return read_state(row, &before->state, err);
}

enum status job_table_update(struct database *database, const struct job_record *record,
                             struct error *err)
{
    struct before before = {.state = JOB_STATE_COUNT};
    TRY(sql_run(database,
                "SELECT state, " CHANGING_BYTES
                ", iif(finished_us IS NULL, promised_bytes, 0) FROM jobs WHERE seq = ?",
                SQL_VALUES(SQL_INT(record->seq)), read_before, &before, err));
    if (before.state == JOB_STATE_COUNT)
        return refuse_id(record->id, err);
    TRY(sql_run(database,
                "UPDATE jobs SET state = ?, attempts = ?, losses = ?, started_us = nullif(?, 0),"
                " finished_us = nullif(?, 0), backend = nullif(?, 'auto'), workers = ?, error = ?,"
                " outputs = ?, info = ?, metrics = ?, log = ?, trace = ? WHERE seq = ?",
                SQL_VALUES(SQL_STR(job_state_names[record->state]), SQL_INT(record->attempts),
                           SQL_INT(record->losses), SQL_INT(record->started_us),
                           SQL_INT(record->finished_us), SQL_STR(backend_names[record->backend]),
                           SQL_STR(record->workers), SQL_STR(record->error),
                           SQL_STR(record->outputs), SQL_STR(record->info),
                           SQL_STR(record->metrics), SQL_STR(record->log), SQL_STR(record->trace),
                           SQL_INT(record->seq)),
                NULL, NULL, err));
    uint64_t fulfilled = record_has_ended(record) ? before.changing.promised : 0;
    holdings_remove(
        database, record->owner,
        (struct amounts){before.changing.stored - job_table_changing_bytes(record), fulfilled});
    TRY(job_counts_change(database, record, before.state, -1, err));
    return job_counts_change(database, record, record->state, 1, err);
}

enum status job_table_get(struct database *database, const char *owner, const char *id,
                          struct job_record *record, struct error *err)
{
    record_release(record);
    TRY(sql_run(database,
                "SELECT " JOB_COLUMNS " FROM jobs WHERE id = ? AND owner = ifnull(?, owner)",
                SQL_VALUES(SQL_STR(id), SQL_STR(owner)), job_rows_read, record, err));
    return record->seq ? WQ_OK : refuse_id(id, err);
}

static enum status read_trace(sqlite3_stmt *row, void *record, struct error *err)
{
    (void)err;
    ((struct job_record *)record)->trace = sql_text_copy(row, 0);
    return WQ_OK;
}

enum status job_table_get_traced(struct database *database, const char *owner, const char *id,
                                 struct job_record *record, struct error *err)
{
    TRY(job_table_get(database, owner, id, record, err));
    return sql_run(database, "SELECT trace FROM jobs WHERE seq = ?",
                   SQL_VALUES(SQL_INT(record->seq)), read_trace, record, err);
}

static enum status read_request(sqlite3_stmt *row, void *request, struct error *err)
{
    (void)err;
    const void *body = sqlite3_column_blob(row, 0);
    size_t bytes = (size_t)sqlite3_column_bytes(row, 0);
    *(struct job_request *)request = (struct job_request){.body = alloc_copy(body, bytes),
                                                          .body_bytes = bytes,
                                                          .outputs = sql_text_copy(row, 1),
                                                          .files = sql_text_copy(row, 2)};
    return WQ_OK;
}

enum status job_table_request(struct database *database, int64_t seq, struct job_request *request,
                              struct error *err)
{
    job_request_release(request);
    TRY(sql_run(database, "SELECT body, outputs, files FROM requests WHERE job = ?",
                SQL_VALUES(SQL_INT(seq)), read_request, request, err));
    return request->body ? WQ_OK : FAIL(err, WQ_INTERNAL, "the job's request is missing");
}

enum status job_table_live(struct database *database, struct job_records *records,
                           struct error *err)
{
    job_records_release(records);
    return sql_run(database,
                   "SELECT " JOB_COLUMNS " FROM jobs WHERE seq IN"
                   " (SELECT seq FROM jobs WHERE state IN ('queued', 'running')) ORDER BY seq",
                   NULL, job_rows_append, records, err);
}

enum status job_table_run(struct database *database, int64_t first_seq, int64_t count,
                          struct job_records *records, struct error *err)
{
    job_records_release(records);
    return sql_run(
        database, "SELECT " JOB_COLUMNS " FROM jobs WHERE seq >= ? AND seq < ? ORDER BY seq",
        SQL_VALUES(SQL_INT(first_seq), SQL_INT(first_seq + count)), job_rows_append, records, err);
}

static enum status read_offer(sqlite3_stmt *row, void *context, struct error *err)
{
    struct job_offer *offer = context;
    offer->outputs = sql_text_copy(row, 1);
    return read_state(row, &offer->state, err);
}

enum status job_table_offer(struct database *database, const char *owner, const char *id,
                            struct job_offer *offer, struct error *err)
{
    *offer = (struct job_offer){.state = JOB_STATE_COUNT};
    TRY(sql_run(database,
                "SELECT state, iif(state = 'succeeded', outputs, (SELECT outputs FROM requests "
                "WHERE job = seq)) FROM jobs WHERE id = ? AND owner = ifnull(?, owner)",
                SQL_VALUES(SQL_STR(id), SQL_STR(owner)), read_offer, offer, err));
    return offer->state != JOB_STATE_COUNT ? WQ_OK : refuse_id(id, err);
}

enum status job_table_promise(struct database *database, int64_t seq, const char *outputs,
                              struct error *err)
{
    return sql_run(database, "UPDATE requests SET outputs = ? WHERE job = ?",
                   SQL_VALUES(SQL_STR(outputs), SQL_INT(seq)), NULL, NULL, err);
}

static enum status refuse_for_child(sqlite3_stmt *row, void *context, struct error *err)
{
    (void)context;
    return FAIL(err, WQ_CONFLICT, "job %s has not ended, and reads an output of this one",
                sql_text(row, 0));
}

enum status job_table_check_unused(struct database *database, int64_t seq, struct error *err)
{
    return sql_run(database, "SELECT id FROM parents JOIN jobs ON seq = job WHERE parent = ?",
                   SQL_VALUES(SQL_INT(seq)), refuse_for_child, NULL, err);
}

enum status job_table_stored_bytes(struct database *database, int64_t seq, int64_t *bytes,
                                   struct error *err)
{
    *bytes = 0;
    return sql_integer(database, SELECT_STORED_BYTES " WHERE seq = ?2",
                       SQL_VALUES(SQL_INT(HOLDINGS_JOB_BYTES), SQL_INT(seq)), bytes, err);
}

enum status job_table_delete(struct database *database, const struct job_record *record,
                             struct error *err)
{
    struct amounts amounts = {0};
    TRY(job_table_stored_bytes(database, record->seq, &amounts.stored, err));
    TRY(sql_run(database, "DELETE FROM jobs WHERE seq = ?", SQL_VALUES(SQL_INT(record->seq)), NULL,
                NULL, err));
    holdings_remove(database, record->owner, amounts);
    TRY(key_table_forget_job(database, record->seq, err));
    return job_counts_change(database, record, record->state, -1, err);
}

enum status job_table_oldest_queued(struct database *database, int64_t *submitted_us,
                                    struct error *err)
{
    *submitted_us = 0;
    return sql_integer(database,
                       "SELECT submitted_us FROM jobs WHERE state = 'queued' ORDER BY seq LIMIT 1",
                       NULL, submitted_us, err);
}

static enum status count_stored(sqlite3_stmt *row, void *database, struct error *err)
{
    (void)err;
    holdings_add(database, sql_text(row, 1),
                 (struct amounts){.stored = sqlite3_column_int64(row, 0)});
    return WQ_OK;
}

enum status job_table_count_stored(struct database *database, struct error *err)
{
    return sql_run(database, SELECT_STORED_BYTES, SQL_VALUES(SQL_INT(HOLDINGS_JOB_BYTES)),
                   count_stored, database, err);
}

static enum status count_promised(sqlite3_stmt *row, void *database, struct error *err)
{
    (void)err;
    holdings_add(database, sql_text(row, 1),
                 (struct amounts){.promised = (uint64_t)sqlite3_column_int64(row, 0)});
    return WQ_OK;
}

enum status job_table_count_promised(struct database *database, struct error *err)
{
    return sql_run(database,
                   "SELECT promised_bytes, owner FROM jobs WHERE state IN ('queued', 'running')",
                   NULL, count_promised, database, err);
}

static enum status read_place(sqlite3_stmt *row, void *place, struct error *err)
{
    (void)err;
    *(struct job_place *)place =
        (struct job_place){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
    return WQ_OK;
}

enum status job_table_next_ended(struct database *database, const char *owner,
                                 struct job_place *place, bool *found, struct error *err)
{
    int64_t seq = place->seq;
    TRY(sql_run(database,
                "SELECT finished_us, seq FROM jobs INDEXED BY jobs_by_end WHERE owner = ?1"
                " AND finished_us >= ?2 AND (finished_us > ?2 OR seq > ?3)"
                " ORDER BY finished_us, seq LIMIT 1",
                SQL_VALUES(SQL_STR(owner), SQL_INT(place->finished_us), SQL_INT(seq)), read_place,
                place, err));
    *found = place->seq != seq;
    return WQ_OK;
}

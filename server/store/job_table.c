#include "server/store/job_table.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/names.h"
#include "server/store/sql.h"

#define SELECT_RECORD                                                                              \
    "SELECT seq, id, state, wanted_backend, backend, gpus, priority, attempts, losses,"            \
    " submitted_us, started_us, finished_us, owner, op, labels, workers, error, outputs, info,"    \
    " metrics, log, user_code FROM jobs"

static int word_at(sqlite3_stmt *row, int column, const char *const *names)
{
    int index = names_find(names, sql_text(row, column));
    return index < 0 ? 0 : index;
}

static enum status read_record(sqlite3_stmt *row, void *out, struct error *err)
{
    (void)err;
    struct job_record *record = out;
    *record = (struct job_record){
        .seq = sqlite3_column_int64(row, 0),
        .state = (enum job_state)word_at(row, 2, job_state_names),
        .wanted_backend = (enum backend)word_at(row, 3, backend_names),
        .backend = (enum backend)word_at(row, 4, backend_names),
        .gpus = sqlite3_column_int64(row, 5),
        .priority = sqlite3_column_int64(row, 6),
        .attempts = sqlite3_column_int64(row, 7),
        .losses = sqlite3_column_int64(row, 8),
        .submitted_us = sqlite3_column_int64(row, 9),
        .started_us = sqlite3_column_int64(row, 10),
        .finished_us = sqlite3_column_int64(row, 11),
        .owner = sql_text_copy(row, 12),
        .op = sql_text_copy(row, 13),
        .labels = sql_text_copy(row, 14),
        .workers = sql_text_copy(row, 15),
        .error = sql_text_copy(row, 16),
        .outputs = sql_text_copy(row, 17),
        .info = sql_text_copy(row, 18),
        .metrics = sql_text_copy(row, 19),
        .log = sql_text_copy(row, 20),
        .user_code = sqlite3_column_int(row, 21),
    };
    text_copy(record->id, sizeof record->id, sql_text(row, 1));
    return WQ_OK;
}

enum status job_table_insert(struct database *database, struct job_record *record,
                             const char *request, size_t request_bytes, const struct plan *plan,
                             struct error *err)
{
    TRY(sql_run(database,
                "INSERT INTO jobs (id, owner, op, gpus, priority, wanted_backend, state, "
                "submitted_us, labels, user_code) VALUES (?, ?, ?, ?, ?, ?, 'queued', ?, ?, ?)",
                SQL_VALUES(SQL_STR(record->id), SQL_STR(record->owner), SQL_STR(record->op),
                           SQL_INT(record->gpus), SQL_INT(record->priority),
                           SQL_STR(backend_names[record->wanted_backend]),
                           SQL_INT(record->submitted_us), SQL_STR(record->labels),
                           SQL_INT(record->user_code)),
                NULL, NULL, err));
    record->seq = sqlite3_last_insert_rowid(database->handle);
    TRY(sql_run(database, "INSERT INTO requests VALUES (?, ?)",
                SQL_VALUES(SQL_INT(record->seq), SQL_BYTES(request, request_bytes)), NULL, NULL,
                err));
    TRY(sql_run(database, "INSERT INTO labels SELECT ?, key, value FROM json_each(?)",
                SQL_VALUES(SQL_INT(record->seq), SQL_STR(record->labels)), NULL, NULL, err));
    for (size_t i = 0; i < plan->array_count; i++)
        if (plan->arrays[i].origin == ARRAY_STORED)
            TRY(sql_run(database, "INSERT INTO needs VALUES (?, ?)",
                        SQL_VALUES(SQL_INT(record->seq), SQL_STR(plan->arrays[i].id)), NULL, NULL,
                        err));
    return WQ_OK;
}

enum status job_table_update(struct database *database, const struct job_record *record,
                             struct error *err)
{
    TRY(sql_run(database,
                "UPDATE jobs SET state = ?, attempts = ?, losses = ?, started_us = nullif(?, 0),"
                " finished_us = nullif(?, 0), backend = nullif(?, 'auto'), workers = ?, error = ?,"
                " outputs = ?, info = ?, metrics = ?, log = ? WHERE seq = ?",
                SQL_VALUES(SQL_STR(job_state_names[record->state]), SQL_INT(record->attempts),
                           SQL_INT(record->losses), SQL_INT(record->started_us),
                           SQL_INT(record->finished_us), SQL_STR(backend_names[record->backend]),
                           SQL_STR(record->workers), SQL_STR(record->error),
                           SQL_STR(record->outputs), SQL_STR(record->info),
                           SQL_STR(record->metrics), SQL_STR(record->log), SQL_INT(record->seq)),
                NULL, NULL, err));
    if (!record_has_ended(record))
        return WQ_OK;
    return sql_run(database, "DELETE FROM needs WHERE job = ?", SQL_VALUES(SQL_INT(record->seq)),
                   NULL, NULL, err);
}

enum status job_table_get(struct database *database, const char *owner, const char *id,
                          struct job_record *record, struct error *err)
{
    record_release(record);
    TRY(sql_run(database, SELECT_RECORD " WHERE id = ? AND owner = ?",
                SQL_VALUES(SQL_STR(id), SQL_STR(owner)), read_record, record, err));
    return record->seq ? WQ_OK : FAIL(err, WQ_NOT_FOUND, "there is no job '%.64s'", id);
}

enum status job_table_delete(struct database *database, int64_t seq, struct error *err)
{
    return sql_run(database, "DELETE FROM jobs WHERE seq = ?", SQL_VALUES(SQL_INT(seq)), NULL, NULL,
                   err);
}

/* A statement with only the conditions that apply, so that SQLite can use the right index. */
struct query {
    struct text sql;
    struct sql_value values[2 * FILTER_MAX_LABELS + 6];
    size_t count;
};

static void add_condition(struct query *query, const char *condition, const char *value)
{
    if (!value)
        return;
    fputs(condition, query->sql.file);
    query->values[query->count++] = SQL_STR(value);
}

static void query_open(struct query *query, const char *select, const struct job_filter *filter)
{
    *query = (struct query){0};
    fprintf(text_open(&query->sql), "%s WHERE true", select);
    add_condition(query, " AND owner = ?", filter->owner);
    add_condition(query, " AND state = ?", filter->state);
    add_condition(query, " AND op = ?", filter->op);
    for (size_t i = 0; i < filter->label_count; i++) {
        add_condition(query, " AND seq IN (SELECT job FROM labels WHERE key = ?",
                      filter->labels[i].key);
        add_condition(query, " AND value = ?)", filter->labels[i].value);
    }
}

static enum status query_run(struct database *database, struct query *query, const char *ending,
                             sql_row_fn on_row, void *context, struct error *err)
{
    fputs(ending, query->sql.file);
    char *sql = text_take(&query->sql);
    enum status status = sql_run(database, sql, query->values, on_row, context, err);
    free(sql);
    return status;
}

struct record_list {
    struct job_record **records;
    size_t *count;
};

static enum status append_record(sqlite3_stmt *row, void *context, struct error *err)
{
    struct record_list *list = context;
    return read_record(row, APPEND(*list->records, *list->count), err);
}

enum status job_table_list(struct database *database, const struct job_filter *filter,
                           struct page page, struct job_record **records, size_t *count,
                           struct error *err)
{
    struct query query;
    query_open(&query, SELECT_RECORD, filter);
    query.values[query.count++] = SQL_INT(page.before_seq);
    query.values[query.count++] = SQL_INT(page.limit);
    struct record_list list = {records, count};
    return query_run(database, &query, " AND seq < ? ORDER BY seq DESC LIMIT ?", append_record,
                     &list, err);
}

static enum status read_count(sqlite3_stmt *row, void *counts, struct error *err)
{
    (void)err;
    ((int64_t *)counts)[word_at(row, 0, job_state_names)] = sqlite3_column_int64(row, 1);
    return WQ_OK;
}

enum status job_table_count(struct database *database, const struct job_filter *filter,
                            int64_t counts[JOB_STATE_COUNT], struct error *err)
{
    memset(counts, 0, JOB_STATE_COUNT * sizeof *counts);
    struct query query;
    query_open(&query,
               filter->label_count ? "SELECT state, count(*) FROM jobs"
                                   : "SELECT state, sum(count) FROM job_counts",
               filter);
    return query_run(database, &query, " GROUP BY state", read_count, counts, err);
}

static enum status read_request(sqlite3_stmt *row, void *context, struct error *err)
{
    (void)err;
    struct text *request = context;
    const void *body = sqlite3_column_blob(row, 0);
    request->length = (size_t)sqlite3_column_bytes(row, 0);
    request->bytes = alloc_copy(body, request->length);
    return WQ_OK;
}

enum status job_table_request(struct database *database, int64_t seq, char **request, size_t *bytes,
                              struct error *err)
{
    struct text found = {0};
    enum status status = sql_run(database, "SELECT body FROM requests WHERE job = ?",
                                 SQL_VALUES(SQL_INT(seq)), read_request, &found, err);
    *request = found.bytes;
    *bytes = found.length;
    return status == WQ_OK && !found.bytes ? FAIL(err, WQ_INTERNAL, "the job's request is missing")
                                           : status;
}

enum status job_table_oldest_queued(struct database *database, int64_t *submitted_us,
                                    struct error *err)
{
    *submitted_us = 0;
    return sql_integer(database,
                       "SELECT submitted_us FROM jobs WHERE state = 'queued' ORDER BY seq LIMIT 1",
                       NULL, submitted_us, err);
}

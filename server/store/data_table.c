#include "server/store/data_table.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/graph_file.h"
#include "proto/json.h"
#include "proto/values.h"
#include "server/store/sql.h"

#define COLUMNS(job_id, bytes)                                                                     \
    "seq, id, dtype, dims, created_us, " job_id ", name, warnings, " bytes ", facts, graph, owner"
#define SELECT_ROW(bytes)                                                                          \
    "SELECT " COLUMNS("(SELECT id FROM jobs WHERE seq = data.job)", bytes) " FROM data"
#define BARE_COLUMNS COLUMNS("NULL", "NULL")

#define IS_COPY_THAT_LABELS_NOTHING                                                                \
    "+data.job IS NULL AND name IS NOT NULL AND NOT EXISTS (SELECT 1 FROM data AS output WHERE "   \
    "output.graph = data.id)"

bool data_row_has_file(const struct data_row *row)
{
    return row->is_graph || !shape_is_small(&row->shape);
}

uint64_t data_row_bytes(const struct data_row *row)
{
    return HOLDINGS_DATA_BYTES + strlen(row->warnings ? row->warnings : "[]") +
           (row->is_graph ? graph_label_offsets(&row->facts).end : shape_bytes(&row->shape));
}

static struct amounts amounts_of(const struct data_row *row)
{
    return (struct amounts){.stored = (int64_t)data_row_bytes(row)};
}

void data_row_release(struct data_row *row)
{
    free(row->warnings);
    free(row->bytes);
    *row = (struct data_row){0};
}

void data_rows_release(struct data_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        data_row_release(&rows->items[i]);
    free(rows->items);
    *rows = (struct data_rows){0};
}

static enum status read_row(sqlite3_stmt *from, void *out, struct error *err)
{
    struct data_row *row = out;
    row->seq = sqlite3_column_int64(from, 0);
    text_copy(row->id, sizeof row->id, sql_text(from, 1));
    TRY(shape_from_text(sql_text(from, 2), sql_text(from, 3), &row->shape, err));
    row->created_us = sqlite3_column_int64(from, 4);
    text_copy(row->job_id, sizeof row->job_id, sql_text(from, 5));
    text_copy(row->name, sizeof row->name, sql_text(from, 6));
    row->warnings = sql_text_copy(from, 7);
    text_copy(row->graph_id, sizeof row->graph_id, sql_text(from, 10));
    text_copy(row->owner, sizeof row->owner, sql_text(from, 11));
    row->is_graph = sqlite3_column_type(from, 9) != SQLITE_NULL;
    if (row->is_graph) {
        json_t *facts = json_loads(sql_text(from, 9), 0, NULL);
        enum status status = graph_facts_from_json(facts, &row->facts, err);
        json_decref(facts);
        return status;
    }
    if (sqlite3_column_type(from, 8) == SQLITE_NULL)
        return WQ_OK;
    const void *bytes = sqlite3_column_blob(from, 8);
    if ((uint64_t)sqlite3_column_bytes(from, 8) != shape_bytes(&row->shape))
        return FAIL(err, WQ_INTERNAL, "the stored array %s is damaged", row->id);
    row->bytes = alloc_copy(bytes, shape_bytes(&row->shape));
    return WQ_OK;
}

static enum status append_row(sqlite3_stmt *from, void *context, struct error *err)
{
    struct data_rows *rows = context;
    return read_row(from, APPEND(rows->items, rows->count), err);
}

enum status data_table_insert(struct database *database, const char *owner,
                              const struct data_row *row, struct error *err)
{
    char *facts = row->is_graph ? json_take_text(graph_facts_to_json(&row->facts)) : NULL;
    enum status status = sql_run(
        database,
        "INSERT INTO data (id, owner, job, name, dtype, dims, created_us, warnings, bytes, facts,"
        " graph) VALUES (?, ?, (SELECT seq FROM jobs WHERE id = ?), nullif(?, ''), ?, ?, ?,"
        " ifnull(?, '[]'), ?, ?, nullif(?, ''))",
        SQL_VALUES(SQL_STR(row->id), SQL_STR(owner), SQL_STR(row->job_id), SQL_STR(row->name),
                   SQL_STR(dtype_names[row->shape.dtype]), SQL_STR(shape_format(&row->shape).text),
                   SQL_INT(row->created_us), SQL_STR(row->warnings),
                   SQL_BYTES(row->bytes, shape_bytes(&row->shape)), SQL_STR(facts),
                   SQL_STR(row->graph_id)),
        NULL, NULL, err);
    free(facts);
    if (status == WQ_OK)
        holdings_add(database, owner, amounts_of(row));
    return status;
}

static enum status get_row(struct database *database, const char *owner, const char *id,
                           bool even_deleted, struct data_row *row, struct error *err)
{
    data_row_release(row);
    TRY(sql_run(
        database,
        SELECT_ROW("bytes") " WHERE id = ? AND owner = ifnull(?, owner) AND (? OR NOT deleted)",
        SQL_VALUES(SQL_STR(id), SQL_STR(owner), SQL_INT(even_deleted)), read_row, row, err));
    return row->seq ? WQ_OK : FAIL(err, WQ_NOT_FOUND, "there is no data '%.64s'", id);
}

enum status data_table_get(struct database *database, const char *owner, const char *id,
                           struct data_row *row, struct error *err)
{
    return get_row(database, owner, id, false, row, err);
}

enum status data_table_get_even_deleted(struct database *database, const char *owner,
                                        const char *id, struct data_row *row, struct error *err)
{
    return get_row(database, owner, id, true, row, err);
}

enum status data_table_uploads(struct database *database, const char *owner, struct page page,
                               struct data_rows *rows, struct error *err)
{
    data_rows_release(rows);
    return sql_run(database,
                   SELECT_ROW("NULL") " WHERE job IS NULL AND name IS NULL AND owner = ifnull(?, "
                                      "owner) AND seq < ? ORDER BY seq DESC LIMIT ?",
                   SQL_VALUES(SQL_STR(owner), SQL_INT(page.before_seq), SQL_INT(page.limit)),
                   append_row, rows, err);
}

enum status data_table_outputs(struct database *database, int64_t job_seq, struct data_rows *rows,
                               struct error *err)
{
    data_rows_release(rows);
    return sql_run(database, SELECT_ROW("NULL") " WHERE job = ? AND name IS NOT NULL",
                   SQL_VALUES(SQL_INT(job_seq)), append_row, rows, err);
}

enum status data_table_delete_of_job(struct database *database, int64_t job_seq,
                                     struct data_rows *gone, struct error *err)
{
    const struct sql_value *seq = SQL_VALUES(SQL_INT(job_seq));
    size_t first = gone->count;
    TRY(sql_run(database, "SELECT " BARE_COLUMNS " FROM data WHERE job = ?", seq, append_row, gone,
                err));
    for (size_t i = first; i < gone->count; i++)
        holdings_remove(database, gone->items[i].owner, amounts_of(&gone->items[i]));
    return sql_run(database, "DELETE FROM data WHERE job = ?", seq, NULL, NULL, err);
}

enum status data_table_give(struct database *database, const char *id, int64_t job_seq,
                            struct error *err)
{
    return sql_run(database, "UPDATE data SET job = ? WHERE id = ?",
                   SQL_VALUES(SQL_INT(job_seq), SQL_STR(id)), NULL, NULL, err);
}

enum status data_table_let_go(struct database *database, int64_t job_seq, struct data_rows *orphans,
                              struct error *err)
{
    const struct sql_value *seq = SQL_VALUES(SQL_INT(job_seq));
    data_rows_release(orphans);
    TRY(sql_run(
        database,
        SELECT_ROW("NULL") ", needs AS own WHERE own.job = ?1 AND id = own.data"
                           " AND " IS_COPY_THAT_LABELS_NOTHING " AND NOT EXISTS"
                           " (SELECT 1 FROM needs WHERE needs.data = id AND needs.job != ?1)",
        seq, append_row, orphans, err));
    TRY(sql_run(database, "DELETE FROM needs WHERE job = ?", seq, NULL, NULL, err));
    TRY(data_table_collect(database, orphans, err));
    return sql_run(database, "DELETE FROM parents WHERE job = ?", seq, NULL, NULL, err);
}

enum status data_table_loosen_graphs(struct database *database, int64_t job_seq,
                                     struct data_rows *graphs, struct error *err)
{
    const struct sql_value *seq = SQL_VALUES(SQL_INT(job_seq));
    data_rows_release(graphs);
    TRY(sql_run(
        database,
        SELECT_ROW("NULL") " WHERE id IN"
                           " (SELECT iif(facts IS NULL, graph, id) FROM data WHERE job = ?)",
        seq, append_row, graphs, err));
    return sql_run(database,
                   "UPDATE data SET job = NULL, name = '" DATA_COPY
                   "' WHERE job = ? AND facts IS NOT NULL",
                   seq, NULL, NULL, err);
}

static enum status collect_row(struct database *database, const char *id, struct data_row *deleted,
                               struct error *err)
{
    TRY(sql_run(database,
                "DELETE FROM data WHERE id = ?1 AND " IS_COPY_THAT_LABELS_NOTHING
                " AND NOT EXISTS (SELECT 1 FROM needs WHERE needs.data = ?1)"
                " RETURNING " BARE_COLUMNS,
                SQL_VALUES(SQL_STR(id)), read_row, deleted, err));
    if (deleted->seq)
        holdings_remove(database, deleted->owner, amounts_of(deleted));
    return WQ_OK;
}

enum status data_table_collect(struct database *database, struct data_rows *rows, struct error *err)
{
    for (size_t i = 0; i < rows->count; i++) {
        struct data_row deleted = {0};
        enum status status = collect_row(database, rows->items[i].id, &deleted, err);
        rows->items[i].is_gone = deleted.seq != 0;
        data_row_release(&deleted);
        TRY(status);
    }
    return WQ_OK;
}

enum status data_table_withdraw(struct database *database, struct data_row *row, struct error *err)
{
    TRY(sql_run(database, "UPDATE data SET name = '" DATA_COPY "', deleted = 1 WHERE id = ?",
                SQL_VALUES(SQL_STR(row->id)), NULL, NULL, err));
    return data_table_collect(database, &(struct data_rows){row, 1}, err);
}

static enum status refuse_in_use(sqlite3_stmt *row, void *context, struct error *err)
{
    (void)context;
    return FAIL(err, WQ_CONFLICT, "job %s has not ended, and reads the data %s", sql_text(row, 0),
                sql_text(row, 1));
}

enum status data_table_check_unused(struct database *database, const char *id, struct error *err)
{
    return sql_run(database, "SELECT id, data FROM needs JOIN jobs ON seq = job WHERE data = ?",
                   SQL_VALUES(SQL_STR(id)), refuse_in_use, NULL, err);
}

enum status data_table_check_job_unused(struct database *database, int64_t job_seq,
                                        struct error *err)
{
    return sql_run(database,
                   "SELECT jobs.id, data.id FROM data JOIN needs ON needs.data = data.id"
                   " JOIN jobs ON jobs.seq = needs.job WHERE data.job = ?",
                   SQL_VALUES(SQL_INT(job_seq)), refuse_in_use, NULL, err);
}

enum status data_table_has(struct database *database, const char *id, bool *has, struct error *err)
{
    int64_t found = 0;
    TRY(sql_integer(database, "SELECT 1 FROM data WHERE id = ?", SQL_VALUES(SQL_STR(id)), &found,
                    err));
    *has = found;
    return WQ_OK;
}

struct visitor {
    data_visit_fn visit;
    void *context;
};

static enum status visit_row(sqlite3_stmt *from, void *context, struct error *err)
{
    const struct visitor *visitor = context;
    struct data_row row = {0};
    enum status status = read_row(from, &row, err);
    if (status == WQ_OK)
        status = visitor->visit(visitor->context, &row, err);
    data_row_release(&row);
    return status;
}

enum status data_table_visit(struct database *database, data_visit_fn visit, void *context,
                             struct error *err)
{
    return sql_run(database, "SELECT " BARE_COLUMNS " FROM data", NULL, visit_row,
                   &(struct visitor){visit, context}, err);
}

static enum status count_stored(void *database, const struct data_row *row, struct error *err)
{
    (void)err;
    holdings_add(database, row->owner, amounts_of(row));
    return WQ_OK;
}

enum status data_table_count_stored(struct database *database, struct error *err)
{
    return data_table_visit(database, count_stored, database, err);
}

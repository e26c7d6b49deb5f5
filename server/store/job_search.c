#include "server/store/job_search.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "server/store/job_rows.h"

/* One job may have megabytes of values, and the loop prints a page in one go. */
#define PAGE_BYTES MIB(16)

/* A statement with only the conditions that apply. */
struct query {
    struct text sql;
    struct sql_value values[2 * FILTER_MAX_LABELS + 6];
    size_t count;
};

/* Which index a search walks: a label's, by its place in the filter, or one of these. */
enum { BY_STATE = -1, BY_OP = -2, BY_OWNER = -3, BY_NOTHING = -4 };

static void add_condition(struct query *query, const char *condition, const char *value)
{
    if (!value)
        return;
    fputs(condition, query->sql.file);
    query->values[query->count++] = SQL_STR(value);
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

static enum status read_count(sqlite3_stmt *row, void *counts, struct error *err)
{
    (void)err;
    ((int64_t *)counts)[job_rows_word(row, 0, job_state_names)] = sqlite3_column_int64(row, 1);
    return WQ_OK;
}

/* The filter has one label at most. */
static enum status read_counts(struct database *database, const struct job_filter *filter,
                               int64_t counts[JOB_STATE_COUNT], struct error *err)
{
    struct query query = {0};
    memset(counts, 0, JOB_STATE_COUNT * sizeof *counts);
    fputs("SELECT state, sum(count) FROM counts WHERE true", text_open(&query.sql));
    add_condition(&query, " AND key = ?", filter->label_count ? filter->labels[0].key : "");
    add_condition(&query, " AND value = ?", filter->label_count ? filter->labels[0].value : "");
    add_condition(&query, " AND owner = ?", filter->owner);
    add_condition(&query, " AND state = ?", filter->state);
    add_condition(&query, " AND op = ?", filter->op);
    return query_run(database, &query, " GROUP BY state", read_count, counts, err);
}

static int64_t total_of(const int64_t counts[JOB_STATE_COUNT])
{
    int64_t total = 0;
    for (int state = 0; state < JOB_STATE_COUNT; state++)
        total += counts[state];
    return total;
}

/* The index with the fewest entries to walk. */
static enum status choose_index(struct database *database, const struct job_filter *filter,
                                int *index, struct error *err)
{
    int64_t fewest = INT64_MAX;
    *index = BY_NOTHING;
    for (int by = BY_OWNER; by < (int)filter->label_count; by++) {
        struct job_filter alone = {.owner = by == BY_OWNER ? filter->owner : NULL,
                                   .state = by == BY_STATE ? filter->state : NULL,
                                   .op = by == BY_OP ? filter->op : NULL,
                                   .label_count = by >= 0};
        int64_t counts[JOB_STATE_COUNT];
        if (by >= 0)
            alone.labels[0] = filter->labels[by];
        else if (!alone.owner && !alone.state && !alone.op)
            continue;
        TRY(read_counts(database, &alone, counts, err));
        if (total_of(counts) < fewest) {
            fewest = total_of(counts);
            *index = by;
        }
    }
    return WQ_OK;
}

static void search_open(struct query *query, const char *columns, const struct job_filter *filter,
                        int index)
{
    const char *from = index >= 0 ? "labels INDEXED BY labels_by_value CROSS JOIN jobs ON seq = job"
                       : index == BY_STATE ? "jobs INDEXED BY jobs_by_state"
                       : index == BY_OP    ? "jobs INDEXED BY jobs_by_op"
                       : index == BY_OWNER ? "jobs INDEXED BY jobs_by_owner"
                                           : "jobs";
    *query = (struct query){0};
    fprintf(text_open(&query->sql), "SELECT %s FROM %s WHERE true", columns, from);
    add_condition(query, " AND owner = ?", filter->owner);
    add_condition(query, " AND state = ?", filter->state);
    add_condition(query, " AND op = ?", filter->op);
    if (index >= 0) {
        add_condition(query, " AND key = ?", filter->labels[index].key);
        add_condition(query, " AND value = ?", filter->labels[index].value);
    }
    for (int i = 0; i < (int)filter->label_count; i++) {
        if (i == index)
            continue;
        add_condition(query, " AND (SELECT value FROM labels WHERE job = seq AND key = ?)",
                      filter->labels[i].key);
        add_condition(query, " = ?", filter->labels[i].value);
    }
}

enum status job_search_count(struct database *database, const struct job_filter *filter,
                             int64_t counts[JOB_STATE_COUNT], struct error *err)
{
    TRY(job_counts_settle(database, err));
    /* No label has an empty name: that row counts all jobs. */
    if (filter->label_count == 0 || (filter->label_count == 1 && *filter->labels[0].key))
        return read_counts(database, filter, counts, err);
    int index = 0;
    struct query query;
    memset(counts, 0, JOB_STATE_COUNT * sizeof *counts);
    TRY(choose_index(database, filter, &index, err));
    search_open(&query, "state, count(*)", filter, index);
    return query_run(database, &query, " GROUP BY state", read_count, counts, err);
}

/* A row too many ends the statement, by an error that is none. */
static enum status add_to_page(sqlite3_stmt *row, void *context, struct error *err)
{
    struct job_page *found = context;
    found->has_more = found->records.count == found->limit || found->bytes >= PAGE_BYTES;
    if (found->has_more)
        return WQ_TOO_LARGE;
    for (int column = 0; column < sqlite3_column_count(row); column++)
        if (sqlite3_column_type(row, column) == SQLITE_TEXT)
            found->bytes += (uint64_t)sqlite3_column_bytes(row, column);
    return job_rows_append(row, &found->records, err);
}

enum status job_search_list(struct database *database, const struct job_filter *filter,
                            const int64_t counts[JOB_STATE_COUNT], struct page page,
                            struct job_page *found, struct error *err)
{
    int index = 0;
    struct query query;
    job_records_release(&found->records);
    *found = (struct job_page){.limit = (size_t)page.limit};
    TRY(choose_index(database, filter, &index, err));
    search_open(&query, JOB_COLUMNS, filter, index);
    query.values[query.count++] = SQL_INT(page.before_seq);
    /* With all the matches in hand, there is no need to walk on. */
    query.values[query.count++] = SQL_INT(min_u64(found->limit + 1, (uint64_t)total_of(counts)));
    enum status status = query_run(database, &query,
                                   index >= 0 ? " AND job < ? ORDER BY job DESC LIMIT ?"
                                              : " AND seq < ? ORDER BY seq DESC LIMIT ?",
                                   add_to_page, found, err);
    return found->has_more ? WQ_OK : status;
}

/* The catalogue of stored arrays and graphs. Somebody else's is WQ_NOT_FOUND; an `owner` of NULL is
 * anybody. */
#ifndef WARPQ_SERVER_STORE_DATA_TABLE_H
#define WARPQ_SERVER_STORE_DATA_TABLE_H

#include "server/core/user.h"
#include "server/store/job_table.h"

/* The `name` of a row that has no job and is no upload: a file's copy, or a graph that has lost its
 * owner. It lasts while a live job reads it or it labels an output. */
#define DATA_COPY "copy"

struct data_row {
    int64_t seq;
    char id[ID_SIZE];
    char owner[USER_NAME_SIZE]; /* Of a row that has been read. */
    struct shape shape;
    int64_t created_us;
    char job_id[ID_SIZE];        /* Empty for an upload. */
    char name[OUTPUT_NAME_SIZE]; /* Among its job's outputs, or DATA_COPY. */
    char *warnings;              /* JSON, or NULL for none. */
    void *bytes;                 /* Of a small array. Lists leave them out. */
    char graph_id[ID_SIZE];      /* Whose vertices label this output, or empty. */

    bool is_graph; /* Then it has `facts` in place of a shape. */
    struct graph_facts facts;

    bool is_gone; /* Set by the calls that may or may not delete it. */
};

bool data_row_has_file(const struct data_row *row);

/* What it counts for in its user's holding. */
uint64_t data_row_bytes(const struct data_row *row);

void data_row_release(struct data_row *row);

/* The rows of a list. */
struct data_rows {
    struct data_row *items;
    size_t count;
};

void data_rows_release(struct data_rows *rows);

enum status data_table_insert(struct database *database, const char *owner,
                              const struct data_row *row, struct error *err);

/* These replace what their result held. The caller releases it, after an error too. */
enum status data_table_get(struct database *database, const char *owner, const char *id,
                           struct data_row *row, struct error *err);
enum status data_table_get_even_deleted(struct database *database, const char *owner,
                                        const char *id, struct data_row *row, struct error *err);
enum status data_table_uploads(struct database *database, const char *owner, struct page page,
                               struct data_rows *rows, struct error *err);
enum status data_table_outputs(struct database *database, int64_t job_seq, struct data_rows *rows,
                               struct error *err);

/* Deletes its outputs and the files of its form, and appends them to `gone`. */
enum status data_table_delete_of_job(struct database *database, int64_t job_seq,
                                     struct data_rows *gone, struct error *err);

/* Makes an upload a file of that job's form, which has a job but no name. */
enum status data_table_give(struct database *database, const char *id, int64_t job_seq,
                            struct error *err);

/* A job that has ended lets go of its inputs and its parents. The copies of files that only it
 * still needed are deleted, and replace what `orphans` held. */
enum status data_table_let_go(struct database *database, int64_t job_seq, struct data_rows *orphans,
                              struct error *err);

/* For a job that is about to be deleted: makes copies of its form's graphs, which other jobs'
 * outputs may name. Those and the graphs that label its own outputs replace what `graphs` held. */
enum status data_table_loosen_graphs(struct database *database, int64_t job_seq,
                                     struct data_rows *graphs, struct error *err);

/* Deletes those that are copies which nothing needs any more. */
enum status data_table_collect(struct database *database, struct data_rows *rows,
                               struct error *err);

/* Deletes the row as far as its owner can see. A graph that labels outputs is not gone yet. */
enum status data_table_withdraw(struct database *database, struct data_row *row, struct error *err);

/* WQ_CONFLICT, naming the job, if a live one reads the array; or any array of that job's. */
enum status data_table_check_unused(struct database *database, const char *id, struct error *err);
enum status data_table_check_job_unused(struct database *database, int64_t job_seq,
                                        struct error *err);

enum status data_table_has(struct database *database, const char *id, bool *has, struct error *err);

/* Every row, without its bytes and its job. */
typedef enum status (*data_visit_fn)(void *context, const struct data_row *, struct error *);
enum status data_table_visit(struct database *database, data_visit_fn visit, void *context,
                             struct error *err);

/* Adds every row to the holdings. */
enum status data_table_count_stored(struct database *database, struct error *err);

#endif

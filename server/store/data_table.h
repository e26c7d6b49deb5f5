/* The catalogue of stored arrays. Somebody else's array is WQ_NOT_FOUND. */
#ifndef WARPQ_SERVER_STORE_DATA_TABLE_H
#define WARPQ_SERVER_STORE_DATA_TABLE_H

#include "server/store/job_table.h"

struct data_row {
    int64_t seq;
    char id[ID_SIZE];
    struct shape shape;
    int64_t created_us;
    char job_id[ID_SIZE];        /* Empty for an upload. */
    char name[OUTPUT_NAME_SIZE]; /* Among its job's outputs. With no job, it marks a file's copy. */
    char *warnings;              /* JSON, or NULL for none. */
    void *bytes;                 /* Of a small array. Lists leave them out. */
};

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
enum status data_table_uploads(struct database *database, const char *owner, struct page page,
                               struct data_rows *rows, struct error *err);
enum status data_table_outputs(struct database *database, int64_t job_seq, struct data_rows *rows,
                               struct error *err);

/* The same, with the files of its form. */
enum status data_table_of_job(struct database *database, int64_t job_seq, struct data_rows *rows,
                              struct error *err);

/* Makes an upload a file of that job's form, which has a job but no name. */
enum status data_table_give(struct database *database, const char *id, int64_t job_seq,
                            struct error *err);

/* A job that has ended lets go of its inputs and its parents. The copies of files that only it
 * still needed are deleted, and replace what `orphans` held. */
enum status data_table_let_go(struct database *database, int64_t job_seq, struct data_rows *orphans,
                              struct error *err);

/* WQ_CONFLICT, naming the job, if a live one reads the array. */
enum status data_table_check_unused(struct database *database, const char *id, struct error *err);
enum status data_table_delete(struct database *database, const char *id, struct error *err);
enum status data_table_has(struct database *database, const char *id, bool *has, struct error *err);

#endif

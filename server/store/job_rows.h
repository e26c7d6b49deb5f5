/* Reads rows of the table `jobs`, for the files of this folder. */
#ifndef WARPQ_SERVER_STORE_JOB_ROWS_H
#define WARPQ_SERVER_STORE_JOB_ROWS_H

#include "server/store/job_counts.h"
#include "server/store/job_table.h"
#include "server/store/sql.h"

#define JOB_COLUMNS                                                                                \
    "seq, id, state, wanted_backend, backend, gpus, priority, attempts, losses, submitted_us,"     \
    " started_us, finished_us, owner, op, jobs.labels, workers, error, outputs, info, metrics, "   \
    "log, user_code, warnings"

/* A column that holds one of `names`, as its index. */
int job_rows_word(sqlite3_stmt *row, int column, const char *const *names);

/* Of JOB_COLUMNS, into a `job_record` and into `job_records`. */
enum status job_rows_read(sqlite3_stmt *row, void *record, struct error *err);
enum status job_rows_append(sqlite3_stmt *row, void *records, struct error *err);

#endif

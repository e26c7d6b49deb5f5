/* The running counts of jobs by state: of all, and of those with each label. Jobs come and end in
 * long runs of their like, so changes are gathered in memory, and written once for each run. */
#ifndef WARPQ_SERVER_STORE_JOB_COUNTS_H
#define WARPQ_SERVER_STORE_JOB_COUNTS_H

#include "server/core/record.h"
#include "server/store/database.h"

/* It starts zeroed. */
struct count_changes {
    char *owner, *op, *labels; /* NULL if there are none. */
    int64_t by_state[JOB_STATE_COUNT];
};

/* A job like the record has come into a state, or with -1 left it. */
enum status job_counts_change(struct database *database, const struct job_record *record,
                              enum job_state state, int by, struct error *err);

/* Before they are read, and before a commit. */
enum status job_counts_settle(struct database *database, struct error *err);

/* At a rollback. */
void job_counts_drop(struct database *database);

#endif

/* Finds and deletes the ended jobs that are not to be kept, in passes over all users. A pass is
 * made in slices, each in a transaction of its own. */
#ifndef WARPQ_SERVER_STORE_EXPIRY_H
#define WARPQ_SERVER_STORE_EXPIRY_H

#include "server/store/data_table.h"

/* No job goes for its size until this long after its end, so that who waited can fetch it. */
#define EXPIRY_GRACE_US ((int64_t)10 * 1000 * 1000)

/* 0 is no limit. */
struct keeping {
    int64_t for_us, bytes;
};

/* A limit below 0 is replaced by the one that the folder remembers; any other is remembered. */
enum status expiry_settle(struct database *database, struct keeping *keeping, struct error *err);

/* It starts zeroed. */
struct expiry_pass {
    size_t holder;          /* The user that it has come to, by their place among the holdings, */
    struct job_place after; /* and the last of their jobs that it has seen. */
    bool is_over;
    int64_t due_us;                   /* When the first job that it has kept should go, or 0. */
    int64_t expired, evicted, needed; /* Jobs gone by age and by size, and kept for live ones. */
};

/* Looks at up to `most` jobs, and appends the arrays and graphs that it deletes to `gone`. */
enum status expiry_advance(struct database *database, struct keeping keeping, int64_t now_us,
                           int64_t most, struct expiry_pass *pass, struct data_rows *gone,
                           struct error *err);

#endif

/* Finds and counts jobs, at a cost that does not grow with the history. Only a search by several
 * filters may, with the matches of the rarest. */
#ifndef WARPQ_SERVER_STORE_JOB_SEARCH_H
#define WARPQ_SERVER_STORE_JOB_SEARCH_H

#include "server/store/job_table.h"

#define FILTER_MAX_LABELS 8

/* What is NULL matches everything. */
struct job_filter {
    const char *owner, *state, *op;
    struct {
        const char *key, *value;
    } labels[FILTER_MAX_LABELS];
    size_t label_count;
};

enum status job_search_count(struct database *database, const struct job_filter *filter,
                             int64_t counts[JOB_STATE_COUNT], struct error *err);

/* It ends early if its jobs are large. */
struct job_page {
    struct job_records records;
    bool has_more;
    size_t limit;
    uint64_t bytes;
};

/* `counts` are the filter's. Replaces what `found` held. */
enum status job_search_list(struct database *database, const struct job_filter *filter,
                            const int64_t counts[JOB_STATE_COUNT], struct page page,
                            struct job_page *found, struct error *err);

#endif

/* Idempotency keys. One request's jobs have consecutive numbers, and its key goes with the last. */
#ifndef WARPQ_SERVER_STORE_KEY_TABLE_H
#define WARPQ_SERVER_STORE_KEY_TABLE_H

#include <stdint.h>

#include "server/store/database.h"

struct key_row {
    int64_t first_seq, job_count;
    bool is_list;
};

/* `row` is left alone if there is none. */
enum status key_table_get(struct database *database, const char *owner, const char *key,
                          struct key_row *row, struct error *err);
enum status key_table_insert(struct database *database, const char *owner, const char *key,
                             const struct key_row *row, struct error *err);

/* The job has been deleted. */
enum status key_table_forget_job(struct database *database, int64_t seq, struct error *err);

#endif

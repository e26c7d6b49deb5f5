/* The running count of the bytes that each user has stored, and that their live jobs will store.
 * It follows the transaction: written with its commit, and undone with its rollback.
 *
 * What a thing counts for is part of the stored format. A step that changes it must empty the table
 * `holdings`, which is then counted anew. */
#ifndef WARPQ_SERVER_STORE_HOLDINGS_H
#define WARPQ_SERVER_STORE_HOLDINGS_H

#include <stddef.h>

#include "server/core/user.h"
#include "server/store/database.h"

/* For a row's fixed columns and its entries in indexes, so that nothing is free to store. */
#define HOLDINGS_JOB_BYTES 512
#define HOLDINGS_DATA_BYTES 256

/* Room comes when the user deletes something or a job expires, and neither can be foreseen. */
#define HOLDINGS_RETRY_AFTER_S 60

/* Without a quota, promises may add up to anything. So they are unsigned, and wrap. */
struct amounts {
    int64_t stored;
    uint64_t promised;
};

struct holding {
    char owner[USER_NAME_SIZE];
    struct amounts now, committed;
    bool is_changed, is_news;
    struct holding *next_changed, *next_news;
};

/* It starts zeroed. */
struct holding_set {
    void *tree;           /* For `tsearch`, by owner. */
    struct holding **all; /* Each keeps its place. */
    size_t count;
    struct holding *changed; /* By this transaction. */
    struct holding *news;    /* By commits since the news was last taken. */
};

/* In a transaction, once. */
enum status holdings_load(struct database *database, struct error *err);
void holdings_release(struct database *database);

void holdings_add(struct database *database, const char *owner, struct amounts amounts);
void holdings_remove(struct database *database, const char *owner, struct amounts amounts);

/* WQ_QUOTA unless that many more bytes fit beside what is held. A quota of 0 is none. */
enum status holdings_check(struct database *database, const char *owner, uint64_t bytes,
                           int64_t quota_bytes, struct error *err);
enum status amounts_check(struct amounts held, const char *owner, uint64_t bytes,
                          int64_t quota_bytes, struct error *err);

/* NULL past the last. */
const struct holding *holdings_at(const struct database *database, size_t index);
int64_t holdings_total(const struct database *database);

/* The most that each user can keep, if all together are to have no more than `limit`. */
int64_t holdings_level(const struct database *database, int64_t limit);

/* Before a commit, after one, and at a rollback. */
enum status holdings_write(struct database *database, struct error *err);
void holdings_keep(struct database *database);
void holdings_undo(struct database *database);

struct holdings_news {
    struct holding_news {
        const char *owner; /* It lasts as long as the database. */
        struct amounts amounts;
    } * items;
    size_t count;
};

/* Appends each user whom a commit has touched since the last call. */
void holdings_take_news(struct database *database, struct holdings_news *news);

#endif

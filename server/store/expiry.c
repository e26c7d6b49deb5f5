#include "server/store/expiry.h"

#include "proto/base.h"
#include "server/store/job_removal.h"
#include "server/store/sql.h"

/* The time that a slice takes also grows with the texts that it reads and frees. */
enum { BYTES_LIKE_A_JOB = 32 << 10 };

static enum status settle_one(struct database *database, const char *name, int64_t *value,
                              struct error *err)
{
    const struct sql_value *row = SQL_VALUES(SQL_STR(name), SQL_INT(*value));
    if (*value < 0)
        return sql_integer(database, "SELECT value FROM settings WHERE name = ?", row, value, err);
    return sql_run(database, "UPDATE settings SET value = ?2 WHERE name = ?1 AND value != ?2", row,
                   NULL, NULL, err);
}

enum status expiry_settle(struct database *database, struct keeping *keeping, struct error *err)
{
    TRY(settle_one(database, "keep_for_us", &keeping->for_us, err));
    return settle_one(database, "keep_bytes", &keeping->bytes, err);
}

struct slice {
    struct database *database;
    struct keeping keeping;
    int64_t now_us;
    int64_t left; /* Of the jobs that it may look at. */
    struct expiry_pass *pass;
    struct data_rows *gone;
};

static enum status remove_unless_needed(struct slice *slice, int64_t *count, struct error *err)
{
    struct job_records found = {0};
    int64_t bytes = 0;
    enum status status = job_table_run(slice->database, slice->pass->after.seq, 1, &found, err);
    if (status == WQ_OK)
        status = job_table_stored_bytes(slice->database, slice->pass->after.seq, &bytes, err);
    if (status == WQ_OK && found.count == 1)
        status = job_remove(slice->database, found.items, slice->gone, err);
    job_records_release(&found);
    slice->left -= 1 + bytes / BYTES_LIKE_A_JOB;
    ++*(status == WQ_CONFLICT ? &slice->pass->needed : count);
    return status == WQ_CONFLICT ? WQ_OK : status;
}

/* Oldest first, until one is to be kept. Only those above the level lose jobs for size, so neither
 * a user's uploads nor their flood of outputs push out the results of one who holds less. */
static enum status thin_out(struct slice *slice, const struct holding *holding, bool *is_done,
                            struct error *err)
{
    struct expiry_pass *pass = slice->pass;
    struct keeping keeping = slice->keeping;
    int64_t level = keeping.bytes ? holdings_level(slice->database, keeping.bytes) : INT64_MAX;
    while (slice->left > 0) {
        bool found = false;
        TRY(job_table_next_ended(slice->database, holding->owner, &pass->after, &found, err));
        int64_t ended_us = pass->after.finished_us;
        int64_t expires_us = found && keeping.for_us ? ended_us + keeping.for_us : INT64_MAX;
        int64_t evicted_us =
            found && holding->now.stored > level ? ended_us + EXPIRY_GRACE_US : INT64_MAX;
        int64_t due_us = expires_us < evicted_us ? expires_us : evicted_us;
        if (due_us > slice->now_us) {
            if (due_us < (pass->due_us ? pass->due_us : INT64_MAX))
                pass->due_us = due_us;
            *is_done = true;
            break;
        }
        TRY(remove_unless_needed(
            slice, expires_us <= slice->now_us ? &pass->expired : &pass->evicted, err));
    }
    return WQ_OK;
}

enum status expiry_advance(struct database *database, struct keeping keeping, int64_t now_us,
                           int64_t most, struct expiry_pass *pass, struct data_rows *gone,
                           struct error *err)
{
    struct slice slice = {database, keeping, now_us, most, pass, gone};
    for (; slice.left > 0; slice.left--) {
        const struct holding *holding = holdings_at(database, pass->holder);
        if (!holding)
            return database_shrink(database, slice.left, &pass->is_over, err);
        bool is_done = false;
        TRY(thin_out(&slice, holding, &is_done, err));
        if (is_done) {
            pass->holder++;
            pass->after = (struct job_place){0};
        }
    }
    return WQ_OK;
}

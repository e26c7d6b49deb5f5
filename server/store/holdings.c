#include "server/store/holdings.h"

#include <inttypes.h>
#include <search.h>
#include <stdlib.h>

#include "proto/base.h"
#include "server/store/data_table.h"
#include "server/store/sql.h"

static struct holding *holding_of(struct holding_set *holdings, const char *owner)
{
    char *const *key = tfind(owner, &holdings->tree, id_compare);
    if (key)
        return CONTAINER_OF(*key, struct holding, owner);
    struct holding *holding = NEW(struct holding);
    text_copy(holding->owner, sizeof holding->owner, owner);
    holdings->all = alloc_grow(holdings->all, holdings->count, sizeof(struct holding *));
    holdings->all[holdings->count++] = holding;
    if (!tsearch(holding->owner, &holdings->tree, id_compare))
        abort();
    return holding;
}

void holdings_add(struct database *database, const char *owner, struct amounts amounts)
{
    struct holding_set *holdings = &database->holdings;
    struct holding *holding = holding_of(holdings, owner);
    holding->now.stored += amounts.stored;
    holding->now.promised += amounts.promised;
    if (holding->is_changed)
        return;
    holding->is_changed = true;
    holding->next_changed = holdings->changed;
    holdings->changed = holding;
}

void holdings_remove(struct database *database, const char *owner, struct amounts amounts)
{
    holdings_add(database, owner, (struct amounts){-amounts.stored, -amounts.promised});
}

static enum status read_holding(sqlite3_stmt *row, void *context, struct error *err)
{
    (void)err;
    struct database *database = context;
    int64_t stored = sqlite3_column_int64(row, 1);
    holdings_add(database, sql_text(row, 0), (struct amounts){.stored = stored});
    holding_of(&database->holdings, sql_text(row, 0))->committed.stored = stored;
    return WQ_OK;
}

enum status holdings_load(struct database *database, struct error *err)
{
    TRY(sql_run(database, "SELECT owner, bytes FROM holdings", NULL, read_holding, database, err));
    if (database->holdings.count == 0) {
        TRY(job_table_count_stored(database, err));
        TRY(data_table_count_stored(database, err));
    }
    return job_table_count_promised(database, err);
}

/* A key is the first member of its holding. */
void holdings_release(struct database *database)
{
    tdestroy(database->holdings.tree, free);
    free(database->holdings.all);
    database->holdings = (struct holding_set){0};
}

enum status amounts_check(struct amounts held, const char *owner, uint64_t bytes,
                          int64_t quota_bytes, struct error *err)
{
    uint64_t room = (uint64_t)quota_bytes;
    room -= min_u64(room, (uint64_t)held.stored);
    room -= min_u64(room, held.promised);
    if (quota_bytes == 0 || bytes <= room)
        return WQ_OK;
    return FAIL_FOR(HOLDINGS_RETRY_AFTER_S, err, WQ_QUOTA,
                    "user '%s' may store %" PRId64 " bytes; that would be passed by %" PRIu64
                    " more, with %" PRId64 " stored and %" PRIu64
                    " on their way; delete jobs or data",
                    owner, quota_bytes, bytes, held.stored, held.promised);
}

enum status holdings_check(struct database *database, const char *owner, uint64_t bytes,
                           int64_t quota_bytes, struct error *err)
{
    return amounts_check(holding_of(&database->holdings, owner)->now, owner, bytes, quota_bytes,
                         err);
}

const struct holding *holdings_at(const struct database *database, size_t index)
{
    return index < database->holdings.count ? database->holdings.all[index] : NULL;
}

static int64_t total_up_to(const struct holding_set *holdings, int64_t level)
{
    int64_t total = 0;
    for (size_t i = 0; i < holdings->count; i++)
        total += holdings->all[i]->now.stored < level ? holdings->all[i]->now.stored : level;
    return total;
}

int64_t holdings_total(const struct database *database)
{
    return total_up_to(&database->holdings, INT64_MAX);
}

int64_t holdings_level(const struct database *database, int64_t limit)
{
    if (holdings_total(database) <= limit)
        return INT64_MAX;
    int64_t low = 0;
    for (int64_t high = limit; low < high;) {
        int64_t middle = high - (high - low) / 2;
        if (total_up_to(&database->holdings, middle) <= limit)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

enum status holdings_write(struct database *database, struct error *err)
{
    for (const struct holding *at = database->holdings.changed; at; at = at->next_changed)
        if (at->now.stored != at->committed.stored)
            TRY(sql_run(database,
                        "INSERT INTO holdings VALUES (?1, ?2) ON CONFLICT DO UPDATE SET bytes = ?2",
                        SQL_VALUES(SQL_STR(at->owner), SQL_INT(at->now.stored)), NULL, NULL, err));
    return WQ_OK;
}

void holdings_keep(struct database *database)
{
    struct holding_set *holdings = &database->holdings;
    for (struct holding *holding = holdings->changed; holding; holding = holding->next_changed) {
        holding->committed = holding->now;
        holding->is_changed = false;
        if (holding->is_news)
            continue;
        holding->is_news = true;
        holding->next_news = holdings->news;
        holdings->news = holding;
    }
    holdings->changed = NULL;
}

void holdings_undo(struct database *database)
{
    struct holding_set *holdings = &database->holdings;
    for (struct holding *holding = holdings->changed; holding; holding = holding->next_changed) {
        holding->now = holding->committed;
        holding->is_changed = false;
    }
    holdings->changed = NULL;
}

void holdings_take_news(struct database *database, struct holdings_news *news)
{
    struct holding_set *holdings = &database->holdings;
    for (struct holding *holding = holdings->news; holding; holding = holding->next_news) {
        *APPEND(news->items, news->count) =
            (struct holding_news){holding->owner, holding->committed};
        holding->is_news = false;
    }
    holdings->news = NULL;
}

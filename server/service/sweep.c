#include "server/service/sweep.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/log.h"
#include "proto/state.h"
#include "server/store/folder.h"

enum { NAMES_AT_ONCE = 512, ROUNDS_BEFORE_SERVING = 8 };

struct name {
    char text[ID_SIZE + 16];
    bool is_known;
};

/* A file enters arrays/ in the store call that makes its row. So a call that follows the listing of
 * a name finds the row, if there is ever to be one. */
struct sweep {
    struct service *service;
    DIR *entries;
    struct name listed[NAMES_AT_ONCE];
    size_t listed_count;
    struct name *orphans;
    size_t orphan_count;
    uv_work_t work;
    struct store_call call;
};

static void sweep_free(struct sweep *sweep)
{
    closedir(sweep->entries);
    free(sweep->orphans);
    free(sweep);
}

static void remove_orphans(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->orphan_count; i++)
        unlinkat(dirfd(sweep->entries), sweep->orphans[i].text, 0);
    if (sweep->orphan_count > 0)
        log_info("removed %zu files that no job or upload owns", sweep->orphan_count);
}

/* Notes what the last round found, and lists the next; or at the end removes the orphans. */
static void advance(uv_work_t *work)
{
    struct sweep *sweep = work->data;
    for (size_t i = 0; i < sweep->listed_count; i++)
        if (!sweep->listed[i].is_known)
            *APPEND(sweep->orphans, sweep->orphan_count) = sweep->listed[i];
    sweep->listed_count = 0;
    const char *name = NULL;
    while (sweep->listed_count < NAMES_AT_ONCE && (name = folder_next_own(sweep->entries)))
        text_copy(sweep->listed[sweep->listed_count++].text, sizeof sweep->listed->text, name);
    if (sweep->listed_count == 0)
        remove_orphans(sweep);
}

static enum status look_up(struct database *database, struct store_call *call, struct error *err)
{
    struct sweep *sweep = CONTAINER_OF(call, struct sweep, call);
    for (size_t i = 0; i < sweep->listed_count; i++) {
        char id[ID_SIZE];
        text_copy(id, sizeof id, sweep->listed[i].text);
        TRY(data_table_has(database, id, &sweep->listed[i].is_known, err));
    }
    return WQ_OK;
}

static void advanced(uv_work_t *work, int result)
{
    (void)result;
    struct sweep *sweep = work->data;
    if (sweep->listed_count > 0)
        store_submit(&sweep->service->store, &sweep->call);
    else
        sweep_free(sweep);
}

static void looked_up(struct store_call *call, const struct error *failure)
{
    struct sweep *sweep = CONTAINER_OF(call, struct sweep, call);
    if (!failure) {
        uv_queue_work(sweep->service->loop, &sweep->work, advance, advanced);
        return;
    }
    log_error("cannot tell which files are orphans, so none is removed: %s", failure->message);
    sweep_free(sweep);
}

enum status sweep_start(struct service *service, struct database *database, struct error *err)
{
    DIR *entries = NULL;
    TRY(folder_list(service->folder, STATE_ARRAYS, &entries, err));
    struct sweep *sweep = NEW(struct sweep);
    sweep->service = service;
    sweep->entries = entries;
    sweep->work.data = sweep;
    /* Outside a transaction it sees no deletion that may yet be undone. */
    sweep->call = (struct store_call){.run = look_up, .done = looked_up, .outside = true};
    for (int round = 0; round < ROUNDS_BEFORE_SERVING; round++) {
        advance(&sweep->work);
        enum status status = look_up(database, &sweep->call, err);
        if (status != WQ_OK || sweep->listed_count == 0) {
            sweep_free(sweep);
            return status;
        }
    }
    looked_up(&sweep->call, NULL);
    return WQ_OK;
}

#include "server/store/store.h"

#include <stdlib.h>

#include "server/store/sql.h"

/* Bounds how long the first call of a commit waits for the last. */
enum { MAX_CALLS_PER_COMMIT = 256 };

static void list_append(struct call_list *list, struct store_call *call)
{
    call->next = NULL;
    *(list->first ? &list->last->next : &list->first) = call;
    list->last = call;
}

static void list_move(struct call_list *from, struct call_list *to, int most)
{
    for (; from->first && most > 0; most--) {
        struct store_call *call = from->first;
        from->first = call->next;
        list_append(to, call);
    }
}

/* An error here is the whole transaction's. A call that fails before it has changed anything, as
 * most do, keeps its error to itself. So no call needs a savepoint, which copies each page. */
static enum status run_call(struct database *database, struct store_call *call, struct error *err)
{
    int changes = sqlite3_total_changes(database->handle);
    if (call->run(database, call, &call->error) == WQ_OK) {
        call->error.status = WQ_OK;
        return WQ_OK;
    }
    bool undone_by_sqlite = sqlite3_get_autocommit(database->handle);
    bool is_refusal = status_http(call->error.status) < 500;
    if (is_refusal && !undone_by_sqlite && sqlite3_total_changes(database->handle) == changes)
        return WQ_OK;
    *err = call->error;
    return error_status(err);
}

static enum status run_and_commit(struct database *database, struct store_call *first,
                                  const struct store_call *end, struct error *err)
{
    bool lazy = true;
    for (struct store_call *call = first; call != end; call = call->next)
        lazy &= call->lazy;
    database->reserve.is_off_limits = false;
    TRY(database_set_lazy(database, lazy, err));
    TRY(database_execute(database, "BEGIN", err));
    int changes = sqlite3_total_changes(database->handle);
    for (struct store_call *call = first; call != end; call = call->next)
        TRY(run_call(database, call, err));
    database->unsynced |= lazy && sqlite3_total_changes(database->handle) != changes;
    return database_commit(database, err);
}

static bool commit_together(struct database *database, struct store_call *first,
                            const struct store_call *end)
{
    struct error err;
    if (run_and_commit(database, first, end, &err) == WQ_OK)
        return true;
    database_roll_back(database);
    first->error = err;
    return false;
}

static void commit_from_reserve(struct database *database, struct store_call *call)
{
    if (call->error.status != WQ_DISK_FULL || !reserve_give_up(&database->reserve, call->frees))
        return;
    database_empty_log(database);
    commit_together(database, call, call->next);
    reserve_fill(database);
}

/* One call that fails half way, or is too much for the disk, must not take the others with it. */
static void run_batch(struct database *database, struct store_call *first)
{
    if (first->outside) {
        if (first->run(database, first, &first->error) == WQ_OK)
            first->error.status = WQ_OK;
    } else if (!commit_together(database, first, NULL)) {
        for (struct store_call *call = first; call; call = call->next)
            if (!first->next || !commit_together(database, call, call->next))
                commit_from_reserve(database, call);
    }
}

static struct call_list take_batch(struct call_list *waiting)
{
    struct call_list batch = {0};
    list_move(waiting, &batch, 1);
    for (int count = 1; count < MAX_CALLS_PER_COMMIT && !batch.first->outside && waiting->first &&
                        !waiting->first->outside;
         count++)
        list_move(waiting, &batch, 1);
    return batch;
}

/* The lock is held before and after. */
static void await_calls(struct store *store)
{
    uint64_t deadline_ns = linger_deadline();
    for (bool lingering = true; !store->waiting.first && !store->stopping;) {
        if (!lingering) {
            uv_cond_wait(&store->has_calls, &store->lock);
            continue;
        }
        uv_mutex_unlock(&store->lock);
        lingering = linger_on(deadline_ns);
        uv_mutex_lock(&store->lock);
    }
}

static void serve(void *argument)
{
    struct store *store = argument;
    uv_mutex_lock(&store->lock);
    for (await_calls(store); store->waiting.first; await_calls(store)) {
        struct call_list batch = take_batch(&store->waiting);
        uv_mutex_unlock(&store->lock);
        int changes = sqlite3_total_changes(store->database->handle);
        run_batch(store->database, batch.first);
        uv_mutex_lock(&store->lock);
        list_move(&batch, &store->finished, MAX_CALLS_PER_COMMIT);
        holdings_take_news(store->database, &store->news);
        uv_async_send(&store->has_results);
        if (store->waiting.first || !store->database->lazy ||
            sqlite3_total_changes(store->database->handle) == changes)
            continue;
        uv_mutex_unlock(&store->lock);
        database_start_sync(store->database);
        uv_mutex_lock(&store->lock);
    }
    uv_mutex_unlock(&store->lock);
}

static void deliver(uv_async_t *async)
{
    struct store *store = async->data;
    loop_linger_renew(&store->linger);
    uv_mutex_lock(&store->lock);
    struct store_call *call = store->finished.first;
    struct holdings_news news = store->news;
    store->finished = (struct call_list){0};
    store->news = (struct holdings_news){0};
    uv_mutex_unlock(&store->lock);
    if (news.count > 0)
        store->on_news(store, &news);
    free(news.items);
    while (call) {
        struct store_call *next = call->next;
        call->done(call, call->error.status == WQ_OK ? NULL : &call->error);
        call = next;
    }
}

enum status store_start(struct store *store, uv_loop_t *loop, struct database *database,
                        store_news_fn on_news, struct error *err)
{
    *store = (struct store){.database = database, .on_news = on_news};
    uv_mutex_init(&store->lock);
    uv_cond_init(&store->has_calls);
    uv_async_init(loop, &store->has_results, deliver);
    store->has_results.data = store;
    loop_linger_init(&store->linger, loop);
    int result = uv_thread_create(&store->thread, serve, store);
    return result == 0 ? WQ_OK
                       : FAIL(err, WQ_INTERNAL, "cannot start a thread: %s", uv_strerror(result));
}

void store_submit(struct store *store, struct store_call *call)
{
    loop_linger_renew(&store->linger);
    uv_mutex_lock(&store->lock);
    list_append(&store->waiting, call);
    uv_mutex_unlock(&store->lock);
    uv_cond_signal(&store->has_calls);
}

void store_stop(struct store *store)
{
    uv_mutex_lock(&store->lock);
    store->stopping = true;
    uv_mutex_unlock(&store->lock);
    uv_cond_signal(&store->has_calls);
    uv_thread_join(&store->thread);
    database_close(store->database);
    store->database = NULL;
}

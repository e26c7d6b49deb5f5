/* Runs calls on the database in a thread of their own, in the order that they were made. Calls that
 * are waiting together share one commit, and none but a lazy one is done before its commit is on
 * disk. */
#ifndef WARPQ_SERVER_STORE_STORE_H
#define WARPQ_SERVER_STORE_STORE_H

#include <uv.h>

#include "proto/linger.h"
#include "server/store/holdings.h"

/* Embed this in a struct that holds the arguments and the results. */
struct store_call {
    /* On the store's thread. If it fails, its changes are undone. If a commit that it shared is
     * given up, it runs again alone, and must then replace its earlier results. */
    enum status (*run)(struct database *, struct store_call *, struct error *);

    /* On the loop. `failure` is NULL if the call's changes are durable. */
    void (*done)(struct store_call *, const struct error *failure);

    /* Its commit need only survive this process, not the machine. The next that is not lazy and
     * changes something takes it to the disk, as does `database_sync`. */
    bool lazy;

    /* It deletes, and so may use the last of a full disk's reserve. */
    bool frees;

    /* It runs once, alone and between transactions, and changes no row. */
    bool outside;

    struct store_call *next;
    struct error error;
};

struct call_list {
    struct store_call *first, *last;
};

struct store;

/* On the loop, before the calls that brought the news are done. */
typedef void (*store_news_fn)(struct store *, const struct holdings_news *);

struct store {
    struct database *database;
    store_news_fn on_news;
    uv_thread_t thread;
    uv_async_t has_results;
    struct loop_linger linger; /* Whatever a call is for, more of it tends to follow at once. */
    uv_mutex_t lock;           /* Of all below. */
    uv_cond_t has_calls;
    struct call_list waiting, finished;
    struct holdings_news news;
    bool stopping;
};

/* Takes over `database`. */
enum status store_start(struct store *store, uv_loop_t *loop, struct database *database,
                        store_news_fn on_news, struct error *err);
void store_submit(struct store *store, struct store_call *call);

/* Commits what is waiting and closes the database. No `done` is called after this. */
void store_stop(struct store *store);

#endif

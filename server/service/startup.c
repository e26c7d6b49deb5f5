#include "server/service/startup.h"

#include <stdlib.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/state.h"
#include "server/service/first_token.h"
#include "server/service/recover.h"
#include "server/service/retention.h"
#include "server/service/room.h"
#include "server/service/sweep.h"
#include "server/service/tokens.h"
#include "server/service/users.h"
#include "server/store/folder.h"
#include "server/store/reserve.h"
#include "server/store/snapshot.h"

enum status startup_claim_folder(struct service *service, struct error *err)
{
    const struct settings *settings = &service->settings;
    service->started_us = clock_wall_us();
    for (size_t i = 0; i < settings->allowed_paths.count; i++)
        TRY(allowed_paths_add(&service->allowed_paths, settings->allowed_paths.items[i], err));
    char *folder = state_folder(settings->state);
    enum status status = folder_claim(folder, &service->folder, err);
    free(folder);
    service->allowed_paths.state_folder = service->folder;
    return status;
}

static void on_news(struct store *store, const struct holdings_news *news)
{
    struct service *service = CONTAINER_OF(store, struct service, store);
    room_hear(service, news);
    retention_hear(service);
}

static void hear_holdings(struct service *service, struct database *database)
{
    struct holdings_news news = {0};
    holdings_take_news(database, &news);
    room_hear(service, &news);
    free(news.items);
}

enum status startup_open_state(struct service *service, struct error *err)
{
    TRY(database_open(service->folder, folder_has_arrays(service->folder), &service->store.database,
                      err));
    struct database *database = service->store.database;
    TRY(folder_furnish(service->folder, service->folder_mark, err));
    TRY(folder_sweep_incoming(service->folder, err));
    snapshot_sweep(service->folder);
    TRY(users_load(service, database, err));
    TRY(tokens_load(service, database, err));
    TRY(first_token_open(service, database, err));
    TRY(token_table_worker_key(database, service->settings.new_worker_key, service->link.key, err));
    TRY(recover_jobs(service, database, err));
    TRY(sweep_start(service, database, err));
    TRY(retention_start(service, database, err));
    hear_holdings(service, database);
    return store_start(&service->store, service->loop, database, on_news, err);
}

static enum status fill_reserve(struct database *database, struct store_call *call,
                                struct error *err)
{
    (void)call, (void)err;
    reserve_fill(database); /* What a full disk withholds now, it takes once there is room. */
    return WQ_OK;
}

static void reserve_filled(struct store_call *call, const struct error *failure)
{
    (void)failure;
    free(call);
}

void startup_finish(struct service *service)
{
    struct store_call *call = NEW(struct store_call);
    *call = (struct store_call){.run = fill_reserve, .done = reserve_filled, .outside = true};
    store_submit(&service->store, call);
}

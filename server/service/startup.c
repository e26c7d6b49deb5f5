#include "server/service/startup.h"

#include <stdlib.h>

#include "proto/state.h"
#include "server/service/first_token.h"
#include "server/service/recover.h"
#include "server/service/tokens.h"
#include "server/service/users.h"
#include "server/store/folder.h"

enum status startup_claim_folder(struct service *service, struct error *err)
{
    const struct settings *settings = &service->settings;
    for (size_t i = 0; i < settings->allowed_paths.count; i++)
        TRY(allowed_paths_add(&service->allowed_paths, settings->allowed_paths.items[i], err));
    char *folder = state_folder(settings->state);
    enum status status = folder_claim(folder, &service->folder, service->folder_mark, err);
    free(folder);
    service->allowed_paths.state_folder = service->folder;
    return status;
}

enum status startup_open_state(struct service *service, struct error *err)
{
    TRY(database_open(service->folder, &service->store.database, err));
    struct database *database = service->store.database;
    TRY(users_load(service, database, err));
    TRY(tokens_load(service, database, err));
    TRY(first_token_open(service, database, err));
    TRY(token_table_worker_key(database, service->settings.new_worker_key, service->link.key, err));
    TRY(recover_jobs(service, database, err));
    TRY(folder_sweep(service->folder, database, err));
    return store_start(&service->store, service->loop, database, err);
}

#include "server/service/backup.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "proto/log.h"
#include "server/store/folder.h"
#include "server/store/snapshot.h"

/* Its stages, in turns on the store's thread and in the pool: freeze, copy, thaw, complete. */
struct backup {
    struct asker *asker;
    struct store_call call;
    uv_work_t work;
    struct snapshot snapshot;
    int64_t frozen_us;
    struct error failure; /* The first. */
    char **discarded;
    size_t discarded_count;
};

static char *describe(const struct backup *backup)
{
    const struct snapshot *snapshot = &backup->snapshot;
    char time[CLOCK_TEXT_SIZE];
    char *path = text_format("%s/" SNAPSHOT_FOLDER, snapshot->folder);
    uint64_t bytes = snapshot->database_bytes + snapshot->file_bytes;
    log_info("made a backup of %" PRIu64 " bytes in %s", bytes, path);
    json_t *reply = json_pack("{s:o, s:s, s:I, s:I, s:I}", "path", json_lossy_string(path),
                              "created_at", clock_format(backup->frozen_us, time), "bytes",
                              (json_int_t)bytes, "files", (json_int_t)snapshot->files,
                              "missing_files", (json_int_t)snapshot->missing_files);
    free(path);
    return json_take_text(reply);
}

static void finish(struct backup *backup, const struct error *failure)
{
    struct service *service = backup->asker->service;
    service->backup = NULL;
    for (size_t i = 0; i < backup->discarded_count; i++)
        folder_discard(service->loop, backup->discarded[i]);
    backup->asker->answer(backup->asker, failure, failure ? NULL : describe(backup));
    free(backup->discarded);
    free(backup);
}

static void complete(uv_work_t *work)
{
    struct backup *backup = work->data;
    if (backup->failure.status == WQ_OK)
        snapshot_complete(&backup->snapshot, &backup->failure);
    snapshot_sweep(backup->snapshot.folder);
}

static void completed(uv_work_t *work, int result)
{
    (void)result;
    struct backup *backup = work->data;
    finish(backup, backup->failure.status == WQ_OK ? NULL : &backup->failure);
}

static enum status thaw(struct database *database, struct store_call *call, struct error *err)
{
    (void)call;
    return database_thaw(database, err);
}

static void thawed(struct store_call *call, const struct error *failure)
{
    struct backup *backup = CONTAINER_OF(call, struct backup, call);
    if (failure && backup->failure.status == WQ_OK)
        backup->failure = *failure;
    uv_queue_work(backup->asker->service->loop, &backup->work, complete, completed);
}

static void copy(uv_work_t *work)
{
    struct backup *backup = work->data;
    snapshot_copy_database(&backup->snapshot, &backup->failure);
}

static void copied(uv_work_t *work, int result)
{
    (void)result;
    struct backup *backup = work->data;
    backup->call = (struct store_call){.run = thaw, .done = thawed, .outside = true};
    store_submit(&backup->asker->service->store, &backup->call);
}

static enum status freeze(struct database *database, struct store_call *call, struct error *err)
{
    struct backup *backup = CONTAINER_OF(call, struct backup, call);
    struct snapshot *snapshot = &backup->snapshot;
    backup->frozen_us = clock_wall_us();
    return database_freeze(database, snapshot->folder, &snapshot->database_fd,
                           &snapshot->database_bytes, err);
}

static void frozen(struct store_call *call, const struct error *failure)
{
    struct backup *backup = CONTAINER_OF(call, struct backup, call);
    if (failure)
        finish(backup, failure);
    else
        uv_queue_work(backup->asker->service->loop, &backup->work, copy, copied);
}

void backup_make(struct asker *asker)
{
    struct service *service = asker->service;
    if (service->backup) {
        struct error refusal;
        error_set(&refusal, WQ_CONFLICT, "another backup is being made");
        asker->answer(asker, &refusal, NULL);
        return;
    }
    struct backup *backup = service->backup = NEW(struct backup);
    backup->asker = asker;
    backup->snapshot.folder = service->folder;
    backup->work.data = backup;
    backup->call = (struct store_call){.run = freeze, .done = frozen, .outside = true};
    store_submit(&service->store, &backup->call);
}

void backup_discard(struct service *service, char *path)
{
    struct backup *backup = service->backup;
    if (backup)
        *APPEND(backup->discarded, backup->discarded_count) = path;
    else
        folder_discard(service->loop, path);
}

void backup_abandon(struct service *service)
{
    if (service->backup)
        service->backup->snapshot.is_abandoned = true;
}

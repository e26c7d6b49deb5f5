#include "server/service/upload.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/file.h"
#include "proto/json.h"
#include "proto/state.h"
#include "server/formats/import.h"
#include "server/service/render.h"
#include "server/store/folder.h"

#define BUFFER_BYTES MIB(1)

struct buffer {
    char *bytes;
    size_t used;
};

struct upload {
    struct service *service;
    struct asker *asker; /* NULL once it is abandoned. */
    void (*has_room)(struct asker *);
    struct buffer filling;
    bool stalled, complete;

    /* While `busy`, all below belongs to the pool's thread or the store's. */
    bool busy;
    uv_work_t work;
    struct store_call call;
    struct buffer writing;
    char *paths[2]; /* As it came, and converted. */
    int fd;
    uint64_t size;
    struct import_options options;
    struct import import;
    struct data_row row;
    struct error failure;
};

static void upload_free(struct upload *upload)
{
    /* Closing first leaves the slow part, freeing the blocks, to the unlink. */
    if (upload->fd >= 0)
        close(upload->fd);
    for (size_t i = 0; i < COUNT_OF(upload->paths); i++)
        folder_discard(upload->service->loop, upload->paths[i]);
    data_row_release(&upload->row);
    free(upload->filling.bytes);
    free(upload->writing.bytes);
    free(upload);
}

static enum status adopt(struct database *database, struct store_call *call, struct error *err)
{
    struct upload *upload = CONTAINER_OF(call, struct upload, call);
    return folder_adopt(upload->service->folder, database, upload->asker->owner, &upload->row,
                        upload->paths[upload->import.converted], err);
}

static void adopted(struct store_call *call, const struct error *failure)
{
    struct upload *upload = CONTAINER_OF(call, struct upload, call);
    if (failure)
        folder_discard(upload->service->loop,
                       state_array_path(upload->service->folder, upload->row.id));
    upload->asker->answer(upload->asker, failure, failure ? NULL : render_data(&upload->row));
    upload_free(upload);
}

static enum status write_buffer(struct upload *upload, struct error *err)
{
    if (upload->fd < 0)
        upload->fd = open(upload->paths[0], O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (upload->fd < 0)
        return FAIL_ERRNO(err, "create a file for the upload");
    TRY(file_stream_at(upload->fd, upload->writing.bytes, upload->writing.used, upload->size, err));
    upload->size += upload->writing.used;
    return WQ_OK;
}

/* After a failure the rest of the body is read and dropped, as no reply can go out before its end.
 */
static void spool(uv_work_t *work)
{
    struct upload *upload = work->data;
    if (upload->failure.status == WQ_OK)
        write_buffer(upload, &upload->failure);
}

static void spool_and_import(uv_work_t *work)
{
    struct upload *upload = work->data;
    spool(work);
    if (upload->failure.status != WQ_OK)
        return;
    import_file(upload->fd, upload->size, &upload->options, upload->paths[1], &upload->import,
                &upload->failure);
    upload->row.shape = upload->import.shape;
    upload->row.bytes = upload->import.bytes;
    upload->row.warnings = json_take_text(upload->import.warnings);
    upload->row.created_us = clock_wall_us();
}

static void imported(uv_work_t *work, int result)
{
    (void)result;
    struct upload *upload = work->data;
    if (upload->failure.status == WQ_OK)
        store_submit(&upload->service->store, &upload->call);
    else
        adopted(&upload->call, &upload->failure);
}

static void spooled(uv_work_t *work, int result);

/* Hands the filled buffer to the pool, if it is time to. */
static void advance(struct upload *upload)
{
    if (upload->busy || (!upload->complete && upload->filling.used < BUFFER_BYTES))
        return;
    struct buffer filled = upload->filling;
    upload->filling = (struct buffer){.bytes = upload->writing.bytes};
    upload->writing = filled;
    upload->busy = true;
    uv_queue_work(upload->service->loop, &upload->work, upload->complete ? spool_and_import : spool,
                  upload->complete ? imported : spooled);
}

static void spooled(uv_work_t *work, int result)
{
    (void)result;
    struct upload *upload = work->data;
    upload->busy = false;
    if (!upload->asker) {
        upload_free(upload);
        return;
    }
    advance(upload);
    if (upload->stalled) {
        upload->stalled = false;
        upload->has_room(upload->asker);
    }
}

struct upload *upload_begin(struct asker *asker, struct import_options options,
                            void (*has_room)(struct asker *))
{
    struct upload *upload = NEW(struct upload);
    *upload = (struct upload){.service = asker->service,
                              .asker = asker,
                              .has_room = has_room,
                              .fd = -1,
                              .options = options,
                              .work = {.data = upload},
                              .call = {.run = adopt, .done = adopted}};
    id_generate(upload->row.id);
    for (size_t i = 0; i < COUNT_OF(upload->paths); i++)
        upload->paths[i] = state_incoming_path(upload->service->folder, upload->row.id, i);
    return upload;
}

size_t upload_feed(struct upload *upload, const char *bytes, size_t size)
{
    size_t taken = 0;
    struct buffer *buffer = &upload->filling;
    while (taken < size && buffer->used < BUFFER_BYTES) {
        if (!buffer->bytes)
            buffer->bytes = alloc_zeroed(1, BUFFER_BYTES);
        size_t part = min_u64(size - taken, BUFFER_BYTES - buffer->used);
        memcpy(buffer->bytes + buffer->used, bytes + taken, part);
        buffer->used += part;
        taken += part;
        advance(upload);
    }
    upload->stalled = taken < size;
    return taken;
}

void upload_finish(struct upload *upload)
{
    upload->complete = true;
    advance(upload);
}

void upload_abandon(struct upload *upload)
{
    upload->asker = NULL;
    if (!upload->busy)
        upload_free(upload);
}

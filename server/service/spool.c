#include "server/service/spool.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/spec.h"
#include "server/service/room.h"

enum { MAX_FIELDS = 1024 };

struct buffer {
    char *bytes;
    size_t used, capacity;
    struct run {
        struct incoming *file;
        size_t size;
    } * runs; /* Whose the bytes are, in order. */
    size_t run_count;
};

struct spool {
    struct service *service;
    struct asker *asker; /* NULL once it is abandoned. */
    void (*has_room)(struct asker *);
    struct fields fields;
    struct text text; /* Open while the last field's is arriving. */
    uint64_t text_bytes, file_bytes;
    struct room_claim claim;
    bool may_repeat;
    struct buffer filling;
    struct error refusal;
    bool stalled;
    struct spool_reader *reader; /* Once the body is complete. */

    /* While `busy`, all below and the files belong to the pool's thread. */
    bool busy;
    uv_work_t work;
    struct lane_work reading;
    struct buffer writing;
    struct error failure;
};

static void end_field(struct spool *spool)
{
    if (!spool->text.file)
        return;
    struct field *field = &spool->fields.items[spool->fields.count - 1];
    field->text = text_take(&spool->text);
    field->text_bytes = spool->text.length;
    spool->text = (struct text){0};
}

static void spool_free(struct spool *spool)
{
    end_field(spool);
    room_release(&spool->claim);
    for (size_t i = 0; i < spool->fields.count; i++) {
        free(spool->fields.items[i].name);
        free(spool->fields.items[i].text);
        incoming_free(spool->fields.items[i].file);
    }
    free(spool->fields.items);
    free(spool->filling.bytes);
    free(spool->filling.runs);
    free(spool->writing.bytes);
    free(spool->writing.runs);
    free(spool);
}

static void write_runs(struct spool *spool)
{
    const struct buffer *buffer = &spool->writing;
    size_t at = 0;
    for (size_t i = 0; i < buffer->run_count && spool->failure.status == WQ_OK; i++) {
        incoming_append(buffer->runs[i].file, buffer->bytes + at, buffer->runs[i].size,
                        &spool->failure);
        at += buffer->runs[i].size;
    }
}

static void write_buffer(uv_work_t *work)
{
    write_runs(work->data);
}

static void write_and_read(struct lane_work *work)
{
    struct spool *spool = CONTAINER_OF(work, struct spool, reading);
    if (spool->refusal.status != WQ_OK)
        spool->failure = spool->refusal;
    write_runs(spool);
    struct error err;
    if (spool->failure.status == WQ_OK &&
        spool->reader->read(spool->reader, spool->fields, &err) != WQ_OK)
        spool->failure = err;
}

static void was_read(struct lane_work *work)
{
    struct spool *spool = CONTAINER_OF(work, struct spool, reading);
    spool->reader->done(spool->reader, spool->fields,
                        spool->failure.status == WQ_OK ? NULL : &spool->failure);
    spool_free(spool);
}

static void buffer_written(uv_work_t *work, int result);

/* Hands the filled buffer to the pool, if it is time to. */
static void advance(struct spool *spool)
{
    if (spool->busy || (!spool->reader && spool->filling.used < SPOOL_BUFFER_BYTES))
        return;
    struct buffer filled = spool->filling;
    spool->filling =
        (struct buffer){.bytes = spool->writing.bytes, .capacity = spool->writing.capacity};
    free(spool->writing.runs);
    spool->writing = filled;
    spool->busy = true;
    if (spool->reader)
        lane_submit(&spool->service->lanes[lane_for_bytes(spool->file_bytes)], &spool->reading);
    else
        uv_queue_work(spool->service->loop, &spool->work, write_buffer, buffer_written);
}

static void buffer_written(uv_work_t *work, int result)
{
    (void)result;
    struct spool *spool = work->data;
    spool->busy = false;
    if (!spool->asker) {
        spool_free(spool);
        return;
    }
    if (spool->failure.status != WQ_OK)
        spool_refuse(spool, &spool->failure);
    advance(spool);
    if (spool->stalled) {
        spool->stalled = false;
        spool->has_room(spool->asker);
    }
}

struct spool *spool_new(struct asker *asker, void (*has_room)(struct asker *))
{
    struct spool *spool = NEW(struct spool);
    *spool =
        (struct spool){.service = asker->service,
                       .asker = asker,
                       .has_room = has_room,
                       .work = {.data = spool},
                       .reading = {.run = write_and_read, .done = was_read, .user = asker->user}};
    return spool;
}

enum status spool_expect(struct spool *spool, uint64_t bytes, bool may_repeat, struct error *err)
{
    spool->may_repeat = may_repeat;
    return room_claim(&spool->claim, spool->asker, bytes, may_repeat, err);
}

size_t spool_room(struct spool *spool)
{
    spool->stalled = spool->filling.used >= SPOOL_BUFFER_BYTES;
    return spool->stalled ? 0 : SPOOL_BUFFER_BYTES - spool->filling.used;
}

void spool_refuse(struct spool *spool, const struct error *refusal)
{
    if (spool->refusal.status == WQ_OK)
        spool->refusal = *refusal;
}

const struct error *spool_refusal(const struct spool *spool)
{
    return spool->refusal.status == WQ_OK ? NULL : &spool->refusal;
}

uint64_t spool_text_bytes(const struct spool *spool)
{
    return spool->text_bytes;
}

/* By doubling, so that a small file takes little memory. */
static void make_room(struct buffer *buffer, size_t size)
{
    if (buffer->bytes && buffer->used + size <= buffer->capacity)
        return;
    buffer->capacity =
        min_u64(2 * (buffer->used + size) + 1, SPOOL_BUFFER_BYTES + SPOOL_SLACK_BYTES);
    char *larger = realloc(buffer->bytes, buffer->capacity);
    if (!larger)
        abort(); /* Out of memory. */
    buffer->bytes = larger;
}

static enum status admit_file_bytes(struct spool *spool, uint64_t bytes, struct error *err)
{
    uint64_t limit = spool->service->settings.max_upload_bytes;
    if (bytes > limit)
        return FAIL(err, WQ_TOO_LARGE,
                    "the upload passes the %" PRIu64 " bytes that are allowed (--max-upload)",
                    limit);
    return room_claim(&spool->claim, spool->asker, bytes, spool->may_repeat, err);
}

static void append_to_file(struct spool *spool, struct incoming *file, const char *bytes,
                           size_t size)
{
    struct buffer *buffer = &spool->filling;
    assert(buffer->used + size <= SPOOL_BUFFER_BYTES + SPOOL_SLACK_BYTES);
    struct error err;
    if (admit_file_bytes(spool, spool->file_bytes + size, &err) != WQ_OK) {
        spool_refuse(spool, &err);
        return;
    }
    make_room(buffer, size);
    if (buffer->run_count == 0 || buffer->runs[buffer->run_count - 1].file != file)
        APPEND(buffer->runs, buffer->run_count)->file = file;
    memcpy(buffer->bytes + buffer->used, bytes, size);
    buffer->runs[buffer->run_count - 1].size += size;
    buffer->used += size;
    spool->file_bytes += size;
    advance(spool);
}

void spool_begin_field(struct spool *spool, const char *name, bool is_file)
{
    if (spool->refusal.status == WQ_OK && spool->fields.count == MAX_FIELDS)
        error_set(&spool->refusal, WQ_TOO_LARGE, "a form may have at most %d fields", MAX_FIELDS);
    if (spool->refusal.status != WQ_OK)
        return;
    end_field(spool);
    struct field *field = APPEND(spool->fields.items, spool->fields.count);
    field->name = name ? text_duplicate(name) : NULL;
    if (is_file) {
        field->file = incoming_new(spool->asker);
        append_to_file(spool, field->file, "", 0);
    } else {
        text_open(&spool->text);
    }
}

void spool_append(struct spool *spool, const char *bytes, size_t size)
{
    if (spool->refusal.status != WQ_OK)
        return;
    const struct field *field = &spool->fields.items[spool->fields.count - 1];
    if (field->file) {
        append_to_file(spool, field->file, bytes, size);
        return;
    }
    spool->text_bytes += size;
    if (spool->text_bytes <= SPEC_MAX_BYTES)
        fwrite(bytes, 1, size, spool->text.file);
    else
        error_set(&spool->refusal, WQ_TOO_LARGE,
                  "with '%.64s' the form's values pass the %d bytes that are allowed; send a large "
                  "array as a file",
                  field->name, SPEC_MAX_BYTES);
}

void spool_finish(struct spool *spool, struct spool_reader *reader)
{
    end_field(spool);
    spool->reader = reader;
    advance(spool);
}

void spool_abandon(struct spool *spool)
{
    spool->asker = NULL;
    if (!spool->busy)
        spool_free(spool);
}

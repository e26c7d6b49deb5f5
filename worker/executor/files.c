#include "worker/executor/files.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/npy.h"
#include "proto/state.h"
#include "worker/executor/user_file.h"

static const char *folder_of(const struct task *task)
{
    return json_text_at(task->order.head, "folder");
}

static enum status open_part(const struct task *task, const struct plan_array *array,
                             struct shard *shard, struct error *err)
{
    snprintf(shard->version, sizeof shard->version, "%s/%d", array->id, (int)array->part);
    char *path = state_graph_path(folder_of(task), array->id);
    enum status status = array_io_open(&shard->source, path,
                                       graph_part_offset(&array->graph->facts, array->part), err);
    free(path);
    return status;
}

static enum status open_source(struct task *task, const struct plan_array *array,
                               struct shard *shard, struct error *err)
{
    if (array->reference)
        shard->entry.name = plan_array_name(array);
    if (array->origin == ARRAY_FILE)
        return user_file_open(array, &shard->source, shard->version, sizeof shard->version, err);
    if (array->origin == ARRAY_PART)
        return open_part(task, array, shard, err);
    text_copy(shard->version, sizeof shard->version, array->id);
    if (array->bytes)
        array_io_wrap(&shard->source, array->bytes, 0);
    if (array->bytes || array->origin != ARRAY_STORED)
        return WQ_OK;
    char *path = state_array_path(folder_of(task), array->id);
    enum status status =
        array_io_open(&shard->source, path, npy_header_for(&array->shape).size, err);
    free(path);
    return status;
}

enum status files_open_sources(struct task *task, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    for (size_t a = 0; a < plan->array_count; a++)
        TRY(open_source(task, &plan->arrays[a], &task->shards[a], err));
    /* The ids that the large outputs will have, if this attempt is the one that counts. A replay
     * writes over its outputs. */
    const json_t *ids = json_member(task->order.head, "outputs");
    for (size_t o = 0; o < plan->output_count && !task_replays(task); o++) {
        const char *id = json_string_value(json_array_get(ids, o));
        struct shard *shard = &task->shards[plan->outputs[o].array];
        if (id && !*shard->version) {
            text_copy(shard->version, sizeof shard->version, id);
            shard->entry.name = hash_text(id);
        }
    }
    return WQ_OK;
}

/* An output's file has the output's index, and a spilled array's comes after those. */
static char *spill_path(const struct task *task, size_t array)
{
    return state_incoming_path(folder_of(task), task->gang.attempt,
                               task->spec.plan.output_count + array);
}

/* Takes over `path`. */
static enum status create(const struct task *task, struct array_io *io, char *path, size_t array,
                          struct error *err)
{
    enum status status = array_io_create(io, path, &task->spec.plan.arrays[array].shape,
                                         task->gang.member == 0, err);
    free(path);
    return status;
}

/* Or a job that cannot succeed would first fill the disk for everybody. */
static enum status check_room(const struct task *task, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    uint64_t bytes = 0;
    for (size_t o = 0; o < plan->output_count; o++)
        if (!shape_is_small(&plan->arrays[plan->outputs[o].array].shape))
            bytes += shape_bytes(&plan->arrays[plan->outputs[o].array].shape);
    for (size_t a = 0; a < plan->array_count; a++)
        bytes += task->shards[a].spilled ? shape_bytes(&plan->arrays[a].shape) : 0;
    struct statvfs disk;
    if (bytes == 0 || statvfs(folder_of(task), &disk) != 0 || disk.f_blocks == 0 ||
        bytes <= (uint64_t)disk.f_bavail * disk.f_frsize)
        return WQ_OK;
    return FAIL(err, WQ_DISK_FULL,
                "the job needs %" PRIu64 " bytes in the state folder, and %" PRIu64 " are free",
                bytes, (uint64_t)disk.f_bavail * disk.f_frsize);
}

enum status files_open_sinks(struct task *task, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    TRY(check_room(task, err));
    for (size_t o = 0; o < plan->output_count; o++)
        if (shape_is_small(&plan->arrays[plan->outputs[o].array].shape))
            task->small_output_bytes += task->shards[plan->outputs[o].array].own.count;
    char *next = task->small_outputs = alloc_zeroed(1, task->small_output_bytes);

    for (size_t o = 0; o < plan->output_count; o++) {
        size_t array = plan->outputs[o].array;
        if (shape_is_small(&plan->arrays[array].shape)) {
            array_io_wrap(&task->sinks[o], next, task->shards[array].own.first);
            next += task->shards[array].own.count;
        } else {
            TRY(create(task, &task->sinks[o],
                       state_incoming_path(folder_of(task), task->gang.attempt, o), array, err));
        }
    }
    for (size_t a = 0; a < plan->array_count; a++)
        if (task->shards[a].spilled)
            TRY(create(task, &task->shards[a].source, spill_path(task, a), a, err));
    return WQ_OK;
}

void files_unlink_spills(const struct task *task)
{
    for (size_t a = 0; a < task->spec.plan.array_count; a++) {
        if (task->shards[a].spilled) {
            char *path = spill_path(task, a);
            unlink(path);
            free(path);
        }
    }
}

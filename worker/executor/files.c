#include "worker/executor/files.h"

#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/json.h"
#include "proto/npy.h"
#include "proto/state.h"
#include "worker/executor/user_file.h"

static const char *folder_of(const struct task *task)
{
    return json_text_at(task->order.head, "folder");
}

static bool is_remote(const struct task *task)
{
    return json_member(task->order.head, "url");
}

static struct remote remote_of(const struct task *task, size_t file)
{
    return (struct remote){json_text_at(task->order.head, "url"),
                           json_text_at(task->order.head, "capability"), &task->fate, file};
}

/* An output's file has the output's index, and the arrays' come after those. */
static size_t file_of(const struct task *task, size_t array)
{
    return task->spec.plan.output_count + array;
}

static enum status open_stored(const struct task *task, const struct plan_array *array,
                               struct array_io *io, struct error *err)
{
    bool is_part = array->origin == ARRAY_PART;
    char *path = (is_part ? state_graph_path : state_array_path)(folder_of(task), array->id);
    enum status status =
        array_io_open(io, path,
                      is_part ? graph_part_offset(&array->graph->facts, array->part)
                              : npy_header_for(&array->shape).size,
                      err);
    free(path);
    return status;
}

static enum status open_source(struct task *task, size_t a, struct error *err)
{
    const struct plan_array *array = &task->spec.plan.arrays[a];
    struct shard *shard = &task->shards[a];
    bool has_file = array->origin == ARRAY_FILE || (plan_array_is_stored(array) && !array->bytes);
    if (array->reference)
        shard->entry.name = plan_array_name(array);
    if (has_file && is_remote(task))
        array_io_reach(&shard->source, remote_of(task, file_of(task, a)));
    if (array->origin == ARRAY_FILE)
        return user_file_open(array, &shard->source, shard->version, sizeof shard->version, err);
    if (array->origin == ARRAY_PART)
        snprintf(shard->version, sizeof shard->version, "%s/%d", array->id, (int)array->part);
    else
        text_copy(shard->version, sizeof shard->version, array->id);
    if (array->bytes)
        array_io_wrap(&shard->source, array->bytes, 0);
    return has_file && !is_remote(task) ? open_stored(task, array, &shard->source, err) : WQ_OK;
}

enum status files_open_sources(struct task *task, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    for (size_t a = 0; a < plan->array_count; a++)
        TRY(open_source(task, a, err));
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

static enum status create(const struct task *task, struct array_io *io, size_t file, size_t array,
                          struct error *err)
{
    if (is_remote(task)) {
        array_io_reach(io, remote_of(task, file));
        return WQ_OK;
    }
    char *path = state_incoming_path(folder_of(task), task->gang.attempt, file);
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
    if (bytes == 0)
        return WQ_OK;
    struct remote remote = remote_of(task, 0);
    return is_remote(task) ? remote_check_room(&remote, bytes, err)
                           : folder_check_room(folder_of(task), bytes, err);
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
            TRY(create(task, &task->sinks[o], o, array, err));
        }
    }
    for (size_t a = 0; a < plan->array_count; a++)
        if (task->shards[a].spilled)
            TRY(create(task, &task->shards[a].source, file_of(task, a), a, err));
    return WQ_OK;
}

void files_unlink_spills(const struct task *task)
{
    for (size_t a = 0; a < task->spec.plan.array_count; a++) {
        if (task->shards[a].spilled && !is_remote(task)) {
            char *path = state_incoming_path(folder_of(task), task->gang.attempt, file_of(task, a));
            unlink(path);
            free(path);
        }
    }
}

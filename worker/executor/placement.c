#include "worker/executor/placement.h"

#include <inttypes.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/layout.h"

#define UNLIMITED UINT64_MAX
#define MAX_WINDOW_BYTES MIB(2048)

/* What lies behind a user's last array is guarded, so a stray write there is seen. */
#define MIN_GUEST_ARENA_BYTES MIB(2)

/* The other executor is not asked to give back less than this for the card's sake. */
#define SLIGHT_BYTES MIB(256)

struct fit {
    struct layout layout;
    struct depot *depot;
    uint64_t capacity;
    uint64_t window_bytes, bytes;
    bool cramped; /* With more memory it would have been laid out otherwise. */
};

static bool try_window(struct fit *fit, uint64_t window_bytes, uint64_t capacity)
{
    fit->window_bytes = window_bytes;
    fit->bytes = layout_arrange(&fit->layout, window_bytes);
    return fit->bytes <= capacity;
}

/* Chunks shrink first; only then do arrays leave the device between passes. `*least` is the
 * smallest that it has been. */
static bool try_route(struct fit *fit, uint64_t spill_above, uint64_t capacity, uint64_t *least)
{
    layout_route(&fit->layout, spill_above);
    if (try_window(fit, UNLIMITED, capacity))
        return true;
    fit->cramped = true;
    if (!try_window(fit, 1, capacity)) {
        *least = min_u64(*least, fit->bytes);
        return false;
    }
    uint64_t window_bytes = MAX_WINDOW_BYTES;
    while (window_bytes > capacity || !try_window(fit, window_bytes, capacity))
        window_bytes /= 2;
    return true;
}

static const char *why_no_less(const struct plan *plan)
{
    for (size_t s = 0; s < plan->step_count; s++)
        if (plan->steps[s].op->user_code && plan->steps[s].layout.split == SPLIT_NONE)
            return "a user's kernel takes its arrays whole, so it cannot stream without 'split'";
        else if (plan->steps[s].layout.one_round)
            return "sort cannot stream; more gpus share out its elements";
        else if (plan->steps[s].layout.solves)
            return "an op that iterates cannot stream; more gpus share out a grid or the edges, "
                   "but each holds every vertex";
    if (plan->user_code)
        return "a user's kernel needs whole the arrays that 'split' does not name";
    return "that is with all that can stream in the smallest chunks";
}

static enum status choose_route(struct fit *fit, uint64_t capacity, struct error *err)
{
    const uint64_t limits[] = {UNLIMITED, capacity / 2, capacity / 8, 0};
    uint64_t least = UNLIMITED;
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (try_route(fit, limits[i], capacity, &least))
            return WQ_OK;
    return depot_refuse(fit->depot, least, capacity, why_no_less(&fit->layout.task->spec.plan),
                        err);
}

/* Inputs that are here come first, then other inputs, then outputs; -1 if it cannot stay. */
static int claim_to_cache(const struct fit *fit, size_t array)
{
    struct shard *shard = &fit->layout.task->shards[array];
    const struct use *use = &fit->layout.uses[array];
    if (!*shard->version || shard->held.count == 0 || use->first_pass == SIZE_MAX)
        return -1;
    snprintf(shard->entry.key, sizeof shard->entry.key, "%s %" PRIx64 " %" PRIx64, shard->version,
             shard->held.first, shard->held.count);
    shard->entry.bytes = shard->held.count;
    if (depot_peek(fit->depot, shard->entry.key) > 0)
        return 0;
    /* A stray write could change it before it was digested, and later jobs would trust it. */
    return use->beside_user_code ? -1 : 1 + shard->kept;
}

/* With `one_by_one`, each array stays only if the task still fits. */
static void choose_residents(struct fit *fit, bool one_by_one)
{
    struct task *task = fit->layout.task;
    uint64_t room = fit->depot->cache_limit_bytes;
    for (size_t a = 0; a < task->spec.plan.array_count; a++)
        task->shards[a].block_bytes = 0;
    for (int claim = 0; claim <= 2; claim++) {
        for (size_t a = 0; a < task->spec.plan.array_count; a++) {
            struct shard *shard = &task->shards[a];
            if (shard->block_bytes > 0 || shard->held.count > room ||
                claim_to_cache(fit, a) != claim)
                continue;
            shard->block_bytes = max_u64(depot_peek(fit->depot, shard->entry.key),
                                         round_up_u64(shard->held.count, ARENA_ALIGNMENT));
            if (one_by_one && !try_window(fit, fit->window_bytes, fit->capacity))
                shard->block_bytes = 0;
            else
                room -= shard->held.count;
        }
    }
}

/* A gang's members choose by the least that any of them has, and so choose alike. */
static enum status fit_task(struct fit *fit, struct error *err)
{
    const struct task *task = fit->layout.task;
    uint64_t agreed = (uint64_t)json_integer_at(task->order.head, "memory_bytes");
    fit->capacity = depot_capacity(fit->depot);
    fit->cramped = false;
    TRY(choose_route(fit, task->gang.members > 1 ? agreed : fit->capacity, err));
    if (fit->bytes > fit->capacity)
        return depot_refuse(fit->depot, fit->bytes, fit->capacity,
                            "a gang counts on the memory that its ranks had when they started",
                            err);
    choose_residents(fit, false);
    if (try_window(fit, fit->window_bytes, fit->capacity))
        return WQ_OK;
    fit->cramped = true;
    choose_residents(fit, true);
    try_window(fit, fit->window_bytes, fit->capacity);
    return WQ_OK;
}

static enum status ask_other_executor(struct fit *fit, struct error *err)
{
    const char *attempt = fit->layout.task->gang.attempt;
    struct message room;
    TRY(rank_link_send(message_head("crowded", attempt), NULL, 0, err));
    TRY(rank_link_await(attempt, &room, err));
    message_release(&room);
    fit->depot->bytes_held_beside = 0;
    return WQ_OK;
}

/* Asking the device takes a while, so a task that fits in what we hold goes by its last answer.
 * The rank's other executor gives its memory back only if that may be what is lacking; a kernel's
 * code and local memory come from what is left on the card. */
static enum status fit_task_afresh(struct fit *fit, struct error *err)
{
    struct depot *depot = fit->depot;
    bool easy = fit_task(fit, err) == WQ_OK && !fit->cramped;
    bool crowded = depot->bytes_held_beside > SLIGHT_BYTES && depot_device_is_crowded(depot);
    if (easy && !crowded && fit->bytes <= depot->held_bytes)
        return WQ_OK;
    depot_survey(depot);
    enum status status = fit_task(fit, err);
    if (depot->bytes_held_beside == 0 || (status == WQ_OK && !fit->cramped && !crowded))
        return status;
    TRY(ask_other_executor(fit, err));
    depot_survey(depot);
    return fit_task(fit, err);
}

/* Where memory is plentiful, sizes are rounded up by at most an eighth, so that blocks get reused.
 */
static uint64_t block_size(const struct fit *fit, uint64_t bytes, uint64_t least)
{
    if (fit->bytes + least > fit->capacity / 2)
        return bytes;
    bytes = max_u64(bytes, least);
    return round_up_u64(bytes, (uint64_t)1 << (60 - __builtin_clzll(bytes)));
}

static enum status take_blocks(const struct fit *fit, struct error *err)
{
    struct task *task = fit->layout.task;
    struct shard *end = task->shards + task->spec.plan.array_count;
    uint64_t new_bytes = 0;
    for (struct shard *shard = task->shards; shard < end; shard++) {
        shard->block = shard->block_bytes > 0 ? depot_find(fit->depot, shard->entry.key) : NULL;
        shard->in_cache = shard->block != NULL;
        if (shard->block_bytes == 0 || shard->in_cache)
            continue;
        new_bytes += shard->entry.bytes;
        depot_forget(fit->depot, shard->entry.name, shard->version); /* As the file used to be. */
    }
    if (new_bytes > 0)
        depot_make_cache_room(fit->depot, new_bytes);
    for (struct shard *shard = task->shards; shard < end; shard++)
        if (shard->block_bytes > 0 && !shard->in_cache)
            TRY(depot_take(fit->depot, block_size(fit, shard->block_bytes, ARENA_ALIGNMENT),
                           &shard->block, err));
    uint64_t least = fit->layout.cache_is_apart ? MIN_GUEST_ARENA_BYTES : KIB(64);
    TRY(depot_take(fit->depot, block_size(fit, fit->layout.arena_bytes, least), &task->arena, err));
    layout_settle(&fit->layout, task->arena->memory);
    return WQ_OK;
}

static enum status take_when_free(const struct fit *fit, struct line *line, struct error *err)
{
    struct task *task = fit->layout.task;
    for (struct vigil vigil = vigil_begin(&line->launcher_bell);; vigil_pause(&vigil)) {
        TRY(fate_check(&task->fate, err));
        bool alone = line->closing == 0;
        enum status status = take_blocks(fit, err);
        if (status != WQ_OUT_OF_MEMORY || alone)
            return status;
        placement_leave(fit->depot, task);
    }
}

/* Another process may take memory between the survey and the taking. A task that has no gang to
 * agree with is then laid out once more. */
static enum status fit_and_take(struct fit *fit, struct line *line, struct error *err)
{
    struct task *task = fit->layout.task;
    TRY(fit_task_afresh(fit, err));
    enum status status = take_when_free(fit, line, err);
    if (status != WQ_OUT_OF_MEMORY || task->gang.members > 1)
        return status;
    placement_leave(fit->depot, task);
    depot_survey(fit->depot);
    TRY(fit_task(fit, err));
    return take_when_free(fit, line, err);
}

enum status placement_take(struct runner *runner, struct task *task, struct error *err)
{
    struct fit fit = {.depot = &runner->depot,
                      .layout = {.task = task,
                                 .device = runner->device,
                                 .chunk_bytes = runner->chunk_bytes,
                                 .cache_is_apart = runner->is_guest}};
    enum status status = fit_and_take(&fit, &runner->line, err);
    layout_release(&fit.layout);
    return status;
}

void placement_leave(struct depot *depot, struct task *task)
{
    for (size_t a = 0; task->shards && a < task->spec.plan.array_count; a++) {
        if (task->shards[a].block)
            depot_leave(depot, task->shards[a].block);
        task->shards[a].block = NULL;
    }
    if (task->arena)
        depot_leave(depot, task->arena);
    task->arena = NULL;
}

#include "worker/executor/residents.h"

#include "proto/base.h"
#include "worker/comm/rank_link.h"
#include "worker/executor/user_file.h"
#include "worker/guest/user_step.h"

static enum status copy_digested(struct runner *runner, struct task *task, void *to,
                                 const void *from, uint64_t bytes, uint64_t *digest,
                                 struct error *err)
{
    uint64_t *word = &task->tray.checks->digest;
    TRY(user_steps->copy_digested(runner->device, to, from, bytes, word, err));
    TRY(runner->device->ops->queue_wait(runner->device, err));
    *digest = *word;
    return WQ_OK;
}

static enum status check_copy(struct runner *runner, struct task *task, struct shard *shard,
                              struct error *err)
{
    const struct block *block = shard->block;
    struct unattended *unattended = &task->unattended;
    if (unattended->step && unattended->digest_count < COUNT_OF(unattended->digests)) {
        size_t i = unattended->digest_count++;
        unattended->digests[i] = block->entry.digest;
        return user_steps->copy_digested(runner->device, shard->memory, block->memory,
                                         shard->held.count, &task->tray.checks->later_digests[i],
                                         err);
    }
    uint64_t digest = 0;
    TRY(copy_digested(runner, task, shard->memory, block->memory, shard->held.count, &digest, err));
    shard->in_cache = digest == block->entry.digest;
    if (!shard->in_cache)
        depot_forget(&runner->depot, shard->entry.name, NULL);
    return WQ_OK;
}

enum status residents_restore(struct runner *runner, struct task *task, size_t array,
                              struct error *err)
{
    struct shard *shard = &task->shards[array];
    if (shard->contents != SHARD_EMPTY || !shard->in_cache)
        return WQ_OK;
    if (runner->is_guest)
        TRY(check_copy(runner, task, shard, err));
    /* Not all rows, even if it has them: the other members may need the gather. */
    if (shard->in_cache)
        shard->contents = SHARD_OWN_ROWS;
    task->meter.cache_hits += shard->in_cache;
    return WQ_OK;
}

enum status residents_keep(struct runner *runner, struct task *task, struct error *err)
{
    for (size_t a = 0; a < task->spec.plan.array_count; a++) {
        const struct plan_array *array = &task->spec.plan.arrays[a];
        struct shard *shard = &task->shards[a];
        /* In a gang, the others' rows may come only in a later pass. */
        bool is_complete =
            shard->contents == SHARD_ALL_ROWS ||
            (shard->contents == SHARD_OWN_ROWS && shard->own.count == shard->held.count);
        if (!shard->block || shard->in_cache || !is_complete)
            continue;
        if (array->origin == ARRAY_FILE)
            TRY(user_file_check(array, &shard->source, err));
        if (runner->is_guest)
            TRY(copy_digested(runner, task, shard->block->memory, shard->memory, shard->held.count,
                              &shard->entry.digest, err));
        depot_publish(&runner->depot, shard->block, &shard->entry);
        shard->in_cache = true;
    }
    return WQ_OK;
}

enum status residents_announce(struct depot *depot, struct error *err)
{
    static uint64_t announced_bytes;
    json_t *news = depot_take_news(depot);
    if (!news && announced_bytes == depot->held_bytes)
        return WQ_OK;
    announced_bytes = depot->held_bytes;
    return rank_link_send(json_pack("{s:s, s:I, s:o*}", "type", "holds", "bytes",
                                    (json_int_t)announced_bytes, "news", news),
                          NULL, 0, err);
}

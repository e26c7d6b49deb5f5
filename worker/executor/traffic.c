#include "worker/executor/traffic.h"

#include "proto/base.h"
#include "worker/executor/turn.h"

static bool fits_tray(const struct task *task, const struct parcel *parcel)
{
    return parcel->io->bytes && parcel->width == parcel->pitch &&
           parcel->bytes <= TRAY_BYTES - task->tray.used;
}

static enum status queue_copy(struct runner *runner, struct task *task, const struct parcel *parcel,
                              char *host, struct error *err)
{
    bool in = parcel->errand == ERRAND_LOAD;
    enum stage stage = in ? STAGE_COPY_IN : STAGE_COPY_OUT;
    task->tray.used += parcel->bytes;
    uint64_t start_ns = meter_begin_move(&task->meter, stage);
    enum status status = runner->device->ops->queue_copy(
        runner->device, in ? COPY_IN : COPY_OUT, in ? parcel->memory : host,
        in ? host : parcel->memory, parcel->bytes, err);
    meter_end_move(&task->meter, stage, start_ns, parcel->bytes);
    return status;
}

/* Between the tray and an array in memory, which cannot fail. */
static void access_memory(struct task *task, const struct parcel *parcel, char *host)
{
    const struct array_io *io = parcel->io;
    enum stage stage = parcel->errand == ERRAND_LOAD ? STAGE_READ : STAGE_WRITE;
    struct range range = {parcel->offset, parcel->bytes};
    uint64_t start_ns = meter_begin_move(&task->meter, stage);
    if (stage == STAGE_READ)
        io->ops->read(io, range, host, NULL);
    else
        io->ops->write(io, range, host, NULL);
    meter_end_move(&task->meter, stage, start_ns, parcel->bytes);
}

enum status traffic_load(struct runner *runner, struct task *task, size_t array,
                         struct parcel parcel, struct error *err)
{
    parcel.errand = ERRAND_LOAD;
    parcel.io = &task->shards[array].source;
    if (parcel.bytes == 0)
        return WQ_OK;
    if (task->reads_files || runner->mover.take_turns || !fits_tray(task, &parcel)) {
        mover_send(&runner->mover, &task->sender, &parcel);
        return WQ_OK;
    }
    TRY(turn_take(runner, task, err));
    char *host = (char *)task->tray.checks + task->tray.used;
    access_memory(task, &parcel, host);
    return queue_copy(runner, task, &parcel, host, err);
}

static enum status save_to(struct runner *runner, struct task *task, const struct shard *shard,
                           struct parcel parcel, struct error *err)
{
    TRY(turn_take(runner, task, err));
    if (fits_tray(task, &parcel)) {
        struct parcel *later = APPEND(task->tray.saves, task->tray.save_count);
        *later = parcel;
        later->memory = (char *)task->tray.checks + task->tray.used;
        return queue_copy(runner, task, &parcel, later->memory, err);
    }
    TRY(turn_mark(runner, task, err));
    parcel.after = task->mark;
    task->must_drain |= !shard->block || shard->spilled || runner->is_guest;
    mover_send(&runner->mover, &task->sender, &parcel);
    return WQ_OK;
}

enum status traffic_save(struct runner *runner, struct task *task, size_t array,
                         struct parcel parcel, struct error *err)
{
    const struct plan *plan = &task->spec.plan;
    const struct shard *shard = &task->shards[array];
    parcel.errand = ERRAND_SAVE;
    if (parcel.bytes == 0)
        return WQ_OK;
    for (size_t o = 0; o < plan->output_count && shard->kept; o++) {
        parcel.io = &task->sinks[o];
        if (plan->outputs[o].array == array)
            TRY(save_to(runner, task, shard, parcel, err));
    }
    parcel.io = &shard->source;
    return shard->spilled ? save_to(runner, task, shard, parcel, err) : WQ_OK;
}

enum status traffic_save_rows(struct runner *runner, struct task *task, size_t array,
                              struct error *err)
{
    const struct shard *shard = &task->shards[array];
    return traffic_save(runner, task, array,
                        (struct parcel){.memory = shard_at(shard, shard->own.first),
                                        .offset = shard->own.first,
                                        .bytes = shard->own.count},
                        err);
}

enum status traffic_await(struct runner *runner, struct task *task, const byte_count *count,
                          struct error *err)
{
    for (struct vigil vigil = vigil_begin_asleep(&runner->line.launcher_bell);
         *count > 0 && !task->fate.stopped;)
        vigil_pause(&vigil);
    return fate_check(&task->fate, err);
}

void traffic_empty_tray(struct task *task)
{
    for (size_t i = 0; i < task->tray.save_count; i++)
        access_memory(task, &task->tray.saves[i], task->tray.saves[i].memory);
    task->tray.save_count = 0;
}

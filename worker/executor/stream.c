#include "worker/executor/stream.h"

#include <math.h>

#include "proto/base.h"
#include "worker/executor/calls.h"
#include "worker/executor/halo.h"
#include "worker/executor/pieces.h"
#include "worker/executor/residents.h"
#include "worker/executor/traffic.h"
#include "worker/executor/turn.h"
#include "worker/guest/user_step.h"

/* Loads run this far ahead of the kernels where they need no slot, which bounds the bookkeeping. */
enum { MAX_LEAD = 1024 };

struct stream {
    struct runner *runner;
    struct task *task;
    const struct plan *plan;
    struct pass *pass;
    struct range units; /* This member's. */
    uint64_t chunks;
    uint64_t lead, loaded; /* Chunks: how far loads may run ahead, and how far they have. */
    bool loads_to_ring, saves_from_ring, has_halos;
    uint64_t marks[RING_SLOTS]; /* After which each slot is free for a load. */
};

static const struct plan_step *step_at(const struct stream *stream, size_t i)
{
    return task_step_at(stream->task, stream->pass->first + i);
}

static struct range units_of(const struct stream *stream, uint64_t chunk)
{
    uint64_t done = chunk * stream->pass->chunk_units;
    return (struct range){stream->units.first + done,
                          min_u64(stream->pass->chunk_units, stream->units.count - done)};
}

static byte_count *landing_of(const struct stream *stream, uint64_t chunk)
{
    return &stream->pass->counts[RING_SLOTS + chunk % stream->lead];
}

static byte_count *leaving_of(const struct stream *stream, uint64_t chunk)
{
    return &stream->pass->counts[chunk % RING_SLOTS];
}

static struct parcel parcel_of(const struct stream *stream, const struct strand *strand,
                               uint64_t chunk)
{
    struct range units = units_of(stream, chunk);
    if (strand->banded)
        units = rows_within_reach(units, strand->reach,
                                  shape_rows(&stream->plan->arrays[strand->array].shape));
    uint64_t offset = units.first * strand->unit_bytes;
    return (struct parcel){
        .memory = strand->slots > 0 ? strand->memory + chunk % strand->slots * strand->slot_bytes
                                    : shard_at(&stream->task->shards[strand->array], offset),
        .offset = offset,
        .bytes = units.count * strand->unit_bytes};
}

static bool is_loaded(const struct stream *stream, const struct strand *strand)
{
    return strand->banded ||
           (!strand->made && stream->task->shards[strand->array].contents == SHARD_EMPTY);
}

static bool is_saved(const struct stream *stream, const struct strand *strand)
{
    const struct shard *shard = &stream->task->shards[strand->array];
    return strand->made && (shard->kept || shard->spilled);
}

/* The loads of every chunk that may be under way while `chunk` is computed. */
static enum status load_ahead(struct stream *stream, uint64_t chunk, struct error *err)
{
    const struct pass *pass = stream->pass;
    for (; stream->loaded < min_u64(stream->chunks, chunk + stream->lead); stream->loaded++) {
        for (size_t i = 0; i < pass->strand_count; i++) {
            if (!is_loaded(stream, &pass->strands[i]))
                continue;
            struct parcel parcel = parcel_of(stream, &pass->strands[i], stream->loaded);
            parcel.after = stream->marks[stream->loaded % RING_SLOTS];
            parcel.count = landing_of(stream, stream->loaded);
            TRY(traffic_load(stream->runner, stream->task, pass->strands[i].array, parcel, err));
        }
    }
    return WQ_OK;
}

static char *address_of(const struct stream *stream, size_t array, bool whole, uint64_t chunk)
{
    const struct strand *strand = whole ? NULL : pass_strand(stream->pass, array);
    return strand ? parcel_of(stream, strand, chunk).memory : stream->task->shards[array].memory;
}

static char *partials_of(const struct stream *stream, const struct plan_step *step, int member)
{
    return task_state_of(stream->task, step)->partials +
           (size_t)member * step->layout.partial_bytes;
}

static enum status compute_piece(struct stream *stream, const struct plan_step *step,
                                 uint64_t chunk, struct error *err)
{
    struct task *task = stream->task;
    struct piece piece = {.rows = units_of(stream, chunk), .is_last = chunk + 1 == stream->chunks};
    for (size_t i = 0; i < step->layout.input_count; i++)
        piece.inputs[i] = address_of(stream, step->inputs[i], plan_input_is_whole(step, i), chunk);
    for (size_t o = 0; o < step->layout.output_count; o++)
        piece.outputs[o] = address_of(stream, step->output + o, step->layout.summed[o], chunk);
    task->last_step = task_index_of(task, step);
    return user_steps->run_piece(task_state_of(task, step)->user, &piece, err);
}

static enum status compute(struct stream *stream, const struct plan_step *step, uint64_t chunk,
                           struct error *err)
{
    /* These may be cooperative, and must not vie with an exchange of halos for the card. */
    struct device *device = stream->runner->device;
    if (chunk == 0 && stream->has_halos && (step->op->user_code || step->layout.partial_bytes))
        TRY(device->ops->queue_rejoin(device, err));
    if (step->op->user_code)
        return compute_piece(stream, step, chunk, err);
    struct task *task = stream->task;
    struct range units = units_of(stream, chunk);
    uint64_t each = pass_step_units(stream->plan, stream->pass, step);
    if (each == 0)
        return WQ_OK;
    struct op_call call = call_for_step(stream->runner, task, step);
    call.first = units.first * each;
    call.count = units.count * each;
    call.opens_share = chunk == 0;
    for (size_t i = 0; i < step->layout.input_count; i++)
        call.inputs[i] = address_of(stream, step->inputs[i], plan_input_is_awaited(step, i), chunk);
    if (stream->pass->banded) {
        struct parcel band = parcel_of(stream, &stream->pass->strands[0], chunk);
        call.inputs[0] = band.memory;
        call.band_first = band.offset / stream->pass->strands[0].unit_bytes;
    }
    call.output = step->layout.partial_bytes
                      ? partials_of(stream, step, task->gang.member)
                      : address_of(stream, step->output, plan_output_is_whole(step, 0), chunk);
    task->last_step = task_index_of(task, step);
    if (halo_is_needed(task, stream->pass, step))
        return halo_filter(stream->runner, task, step, &call, err);
    struct metered_call metered = {.step = step,
                                   .cost = plan_step_cost(stream->plan, step, call.count)};
    return call_op(task, op_kernels_for(step->op, call.device->backend)->run, &call, metered,
                   chunk == 0, err);
}

static enum status run_chunk(struct stream *stream, uint64_t chunk, struct error *err)
{
    struct runner *runner = stream->runner;
    struct task *task = stream->task;
    const struct pass *pass = stream->pass;
    TRY(load_ahead(stream, chunk, err));
    TRY(traffic_await(runner, task, landing_of(stream, chunk), err));
    if (stream->saves_from_ring)
        TRY(traffic_await(runner, task, leaving_of(stream, chunk), err));
    for (size_t i = 0; i < pass->count; i++)
        TRY(compute(stream, step_at(stream, i), chunk, err));
    if (runner->mover.take_turns)
        TRY(runner->device->ops->queue_wait(runner->device, err));

    for (size_t i = 0; i < pass->strand_count; i++) {
        if (!is_saved(stream, &pass->strands[i]))
            continue;
        struct parcel parcel = parcel_of(stream, &pass->strands[i], chunk);
        parcel.count = pass->strands[i].slots > 0 ? leaving_of(stream, chunk) : NULL;
        TRY(traffic_save(runner, task, pass->strands[i].array, parcel, err));
    }
    if (stream->loads_to_ring && chunk + RING_SLOTS < stream->chunks) {
        TRY(turn_mark(runner, task, err));
        stream->marks[chunk % RING_SLOTS] = task->mark;
    }
    return WQ_OK;
}

static enum status finish_reduction(struct stream *stream, const struct plan_step *step,
                                    struct error *err)
{
    struct task *task = stream->task;
    size_t partial_bytes = step->layout.partial_bytes;
    TRY(call_gather_parts(stream->runner, task, step, partials_of(stream, step, 0), partial_bytes,
                          err));
    struct op_call call = call_for_step(stream->runner, task, step);
    call.inputs[0] = partials_of(stream, step, 0);
    /* The first member has no use for its prefix. */
    call.count = step->layout.stops_at_member ? max_u64((uint64_t)task->gang.member, 1)
                                              : (uint64_t)task->gang.members;
    call.output = task->shards[step->output].memory;
    struct cost cost = {
        (double)(call.count * partial_bytes + shape_bytes(&step->layout.outputs[0])), NAN};
    return call_op(task, op_kernels_for(step->op, call.device->backend)->finish, &call,
                   (struct metered_call){.step = step, .role = "finish", .cost = cost}, true, err);
}

/* The first loads start before the task's turn, and so run beside the kernels of the one before. */
static enum status open_stream(struct stream *stream, struct error *err)
{
    struct runner *runner = stream->runner;
    struct task *task = stream->task;
    struct pass *pass = stream->pass;
    for (size_t i = 0; i < pass->count; i++)
        TRY(call_complete_inputs(runner, task, step_at(stream, i), pass->banded, err));
    if (pass->banded)
        TRY(call_await_spills(runner, task, step_at(stream, 0), 1, err));
    for (struct strand *strand = pass->strands; strand < pass->strands + pass->strand_count;
         strand++) {
        if (!strand->banded)
            TRY(residents_restore(runner, task, strand->array, err));
        stream->loads_to_ring |= strand->slots > 0 && is_loaded(stream, strand);
        stream->saves_from_ring |= strand->slots > 0 && is_saved(stream, strand);
    }
    for (size_t i = 0; i < RING_SLOTS; i++)
        stream->marks[i] = task->mark;
    stream->lead = runner->mover.take_turns ? 1 : stream->loads_to_ring ? RING_SLOTS : MAX_LEAD;
    stream->lead = min_u64(stream->lead, max_u64(stream->chunks, 1));
    pass->counts = alloc_zeroed(RING_SLOTS + stream->lead, sizeof *pass->counts);
    TRY(load_ahead(stream, 0, err));

    TRY(turn_take(runner, task, err));
    for (size_t i = 0; i < pass->count; i++) {
        const struct plan_step *step = step_at(stream, i);
        if (step->layout.partial_bytes)
            TRY(runner->device->ops->queue_zero(runner->device,
                                                partials_of(stream, step, task->gang.member),
                                                step->layout.partial_bytes, err));
        if (halo_is_needed(task, pass, step)) {
            stream->has_halos = true;
            TRY(halo_exchange(runner, task, step, err));
        }
        if (step->op->user_code)
            TRY(pieces_open(runner, task, step, err));
    }
    return WQ_OK;
}

static enum status close_stream(struct stream *stream, struct error *err)
{
    struct task *task = stream->task;
    const struct pass *pass = stream->pass;
    for (size_t i = 0; i < pass->strand_count; i++) {
        struct shard *shard = &task->shards[pass->strands[i].array];
        if (shard->at_once && !pass->strands[i].banded && shard->contents == SHARD_EMPTY)
            shard->contents = SHARD_OWN_ROWS;
    }
    for (size_t i = 0; i < pass->count; i++) {
        const struct plan_step *step = step_at(stream, i);
        if (step->layout.partial_bytes)
            TRY(finish_reduction(stream, step, err));
        if (step->op->user_code)
            TRY(pieces_close(stream->runner, task, step, err));
        for (size_t o = 0; o < step->layout.output_count; o++) {
            if (!plan_output_is_whole(step, o))
                continue;
            task->shards[step->output + o].contents = SHARD_ALL_ROWS;
            TRY(traffic_save_rows(stream->runner, task, step->output + o, err));
        }
    }
    return WQ_OK;
}

enum status stream_pass(struct runner *runner, struct task *task, struct pass *pass,
                        struct error *err)
{
    struct stream stream = {.runner = runner, .task = task, .plan = &task->spec.plan, .pass = pass};
    stream.units =
        pass_units(stream.plan, &task->itinerary, pass, task->gang.member, task->gang.members);
    stream.chunks = divide_up(stream.units.count, pass->chunk_units);
    TRY(open_stream(&stream, err));
    for (uint64_t chunk = 0; chunk < stream.chunks; chunk++)
        TRY(run_chunk(&stream, chunk, err));
    return close_stream(&stream, err);
}

#include "worker/executor/tiles.h"

#include <math.h>

#include "proto/base.h"
#include "worker/executor/calls.h"
#include "worker/executor/traffic.h"
#include "worker/executor/turn.h"

extern const struct op cast_op;

struct tiler {
    struct runner *runner;
    struct task *task;
    struct pass *pass;
    const struct plan_step *step;
    struct tiling whole;
    struct range rows, columns;   /* Of the output, that fall to this member. */
    uint64_t across, deep, count; /* Tiles: in a row of the output, in a sum, and in all. */
    uint64_t marks[RING_SLOTS];   /* After which each slot of the inputs is free. */
};

/* One product of two tiles. */
struct term {
    struct range rows, inner, columns;
    uint64_t output; /* Which tile it adds to. */
    bool is_first, is_last;
};

static struct range part_of(struct range all, uint64_t size, uint64_t index)
{
    return (struct range){all.first + index * size, min_u64(size, all.count - index * size)};
}

static struct term term_at(const struct tiler *tiler, uint64_t index)
{
    const struct tiling *tile = &tiler->pass->tiling;
    uint64_t output = index / tiler->deep;
    uint64_t depth = index % tiler->deep;
    return (struct term){part_of(tiler->rows, tile->rows, output / tiler->across),
                         part_of((struct range){0, tiler->whole.inner}, tile->inner, depth),
                         part_of(tiler->columns, tile->columns, output % tiler->across),
                         output,
                         depth == 0,
                         depth == tiler->deep - 1};
}

/* A rectangle of a matrix with `width` columns, and its slot in a ring for `elements` each. */
static struct parcel rectangle(struct range rows, struct range columns, uint64_t width, size_t size,
                               char *ring, uint64_t elements, uint64_t index)
{
    return (struct parcel){.memory = ring + index % RING_SLOTS *
                                                round_up_u64(elements * size, ARENA_ALIGNMENT),
                           .offset = (rows.first * width + columns.first) * size,
                           .bytes = rows.count * columns.count * size,
                           .width = columns.count * size,
                           .pitch = width * size};
}

static struct parcel input_parcel(const struct tiler *tiler, size_t input, uint64_t index)
{
    const struct tiling *tile = &tiler->pass->tiling;
    struct term term = term_at(tiler, index);
    size_t size = dtype_size(tiler->task->spec.plan.arrays[tiler->step->inputs[0]].shape.dtype);
    struct parcel parcel = input == 0
                               ? rectangle(term.rows, term.inner, tiler->whole.inner, size,
                                           tile->inputs[0], tile->rows * tile->inner, index)
                               : rectangle(term.inner, term.columns, tiler->whole.columns, size,
                                           tile->inputs[1], tile->inner * tile->columns, index);
    parcel.after = tiler->marks[index % RING_SLOTS];
    parcel.count = &tiler->pass->counts[index % RING_SLOTS];
    return parcel;
}

static struct parcel output_parcel(const struct tiler *tiler, struct term term)
{
    const struct tiling *tile = &tiler->pass->tiling;
    struct parcel parcel = rectangle(term.rows, term.columns, tiler->whole.columns,
                                     dtype_size(tiler->step->layout.outputs[0].dtype), tile->output,
                                     tile->rows * tile->columns, term.output);
    parcel.count = &tiler->pass->counts[RING_SLOTS + term.output % RING_SLOTS];
    return parcel;
}

static enum status multiply(struct tiler *tiler, uint64_t index, struct error *err)
{
    struct term term = term_at(tiler, index);
    struct parcel parcels[] = {input_parcel(tiler, 0, index), input_parcel(tiler, 1, index),
                               output_parcel(tiler, term)};
    struct op_call call = call_for_step(tiler->runner, tiler->task, tiler->step);
    char *sums = tiler->pass->tiling.sums;
    call.inputs[0] = parcels[0].memory;
    call.inputs[1] = parcels[1].memory;
    call.output = sums ? sums : parcels[2].memory;
    call.output_dtype = sums ? DTYPE_FLOAT32 : call.output_dtype;
    call.count = term.rows.count;
    call.tile = (struct op_tile){term.inner.count, term.columns.count, !term.is_first};
    uint64_t elements = term.rows.count * term.columns.count;
    uint64_t output_bytes = elements * dtype_size(call.output_dtype) * (term.is_first ? 1 : 2);
    struct cost cost = {(double)(parcels[0].bytes + parcels[1].bytes + output_bytes),
                        2 * (double)elements * (double)term.inner.count};
    return call_op(tiler->task, op_kernels_for(tiler->step->op, call.device->backend)->run, &call,
                   (struct metered_call){.step = tiler->step, .cost = cost}, index == 0, err);
}

static enum status round_sums(struct tiler *tiler, struct term term, struct error *err)
{
    struct op_call call = {.device = tiler->runner->device,
                           .input_dtypes = {DTYPE_FLOAT32},
                           .output_dtype = tiler->step->layout.outputs[0].dtype,
                           .inputs = {tiler->pass->tiling.sums},
                           .output = output_parcel(tiler, term).memory,
                           .count = term.rows.count * term.columns.count};
    struct cost cost = {(double)(call.count * (sizeof(float) + dtype_size(call.output_dtype))),
                        NAN};
    return call_op(tiler->task, op_kernels_for(&cast_op, call.device->backend)->run, &call,
                   (struct metered_call){.step = tiler->step, .role = "round", .cost = cost},
                   term.output == 0, err);
}

static enum status run_term(struct tiler *tiler, uint64_t index, struct error *err)
{
    struct runner *runner = tiler->runner;
    struct task *task = tiler->task;
    struct term term = term_at(tiler, index);
    struct parcel output = output_parcel(tiler, term);
    TRY(turn_take(runner, task, err));
    TRY(traffic_await(runner, task, input_parcel(tiler, 0, index).count, err));
    if (term.is_first)
        TRY(traffic_await(runner, task, output.count, err));
    TRY(multiply(tiler, index, err));
    TRY(turn_mark(runner, task, err));
    tiler->marks[index % RING_SLOTS] = task->mark;
    if (term.is_last && tiler->pass->tiling.sums)
        TRY(round_sums(tiler, term, err));
    if (runner->mover.take_turns)
        TRY(runner->device->ops->queue_wait(runner->device, err));
    return term.is_last ? traffic_save(runner, task, tiler->step->output, output, err) : WQ_OK;
}

static void share_out(struct tiler *tiler)
{
    const struct gang *gang = &tiler->task->gang;
    const struct tiling *tile = &tiler->pass->tiling;
    struct range own =
        shape_share_rows(&tiler->step->layout.outputs[0], gang->member, gang->members);
    /* A vector times a matrix has one row, and what the members share are its columns. */
    bool one_row = tiler->step->layout.split == SPLIT_NONE;
    tiler->rows = one_row ? (struct range){0, 1} : own;
    tiler->columns = one_row ? own : (struct range){0, tiler->whole.columns};
    tiler->across = divide_up(tiler->columns.count, tile->columns);
    tiler->deep = max_u64(divide_up(tiler->whole.inner, tile->inner), 1);
    tiler->count = divide_up(tiler->rows.count, tile->rows) * tiler->across * tiler->deep;
}

enum status tiles_pass(struct runner *runner, struct task *task, struct pass *pass,
                       struct error *err)
{
    const struct plan_step *step = task_step_at(task, pass->first);
    struct tiler tiler = {runner, task, pass, step,
                          .whole = product_extents(&task->spec.plan, step)};
    share_out(&tiler);
    for (size_t i = 0; i < RING_SLOTS; i++)
        tiler.marks[i] = task->mark;
    pass->counts = alloc_zeroed((size_t)2 * RING_SLOTS, sizeof *pass->counts);
    TRY(call_await_spills(runner, task, step, 2, err));

    uint64_t lead = runner->mover.take_turns ? 1 : RING_SLOTS;
    for (uint64_t index = 0, loaded = 0; index < tiler.count; index++) {
        for (; loaded < min_u64(tiler.count, index + lead); loaded++)
            for (size_t i = 0; i < 2; i++)
                TRY(traffic_load(runner, task, step->inputs[i], input_parcel(&tiler, i, loaded),
                                 err));
        TRY(run_term(&tiler, index, err));
    }
    return WQ_OK;
}

/* A gang's sample sort. Each member sorts its share; samples show where to cut those runs; one
 * all-to-all sends every element to the member that it ends at; and each merges what it got. */
#include <math.h>
#include <stdlib.h>

#include "kernels/ops/sort/cuts.h"
#include "kernels/ops/sort/sort.h"
#include "proto/base.h"

struct sorter {
    struct solver *solver;
    const struct sort_kernels *kernels;
    struct sort_order order;
    struct sort_scratch at;
    char *output;

    /* Cut c lies before member c's share of the result. The first and the last are known. */
    struct cut cuts[GANG_MAX_MEMBERS + 1];
    struct range *windows;
    uint64_t *keys; /* The host's copy of the samples. */
};

static struct range share_of(const struct solver *solver, int member)
{
    return shape_share_rows(&solver->layout->outputs[0], member, solver->members);
}

static void open_cuts(struct sorter *sorter)
{
    const struct solver *solver = sorter->solver;
    int members = solver->members;
    uint64_t total = shape_rows(&solver->layout->outputs[0]);
    for (int c = 0; c <= members; c++) {
        struct cut *cut = &sorter->cuts[c];
        *cut = (struct cut){c < members ? share_of(solver, c).first : total, members,
                            sorter->windows + (size_t)c * (size_t)members};
        for (int m = 0; m < members; m++) {
            uint64_t count = share_of(solver, m).count;
            cut->windows[m] =
                cut->rank == total ? (struct range){count, 0} : (struct range){0, c ? count : 0};
        }
    }
}

static enum status sample_round(struct sorter *sorter, struct error *err)
{
    struct solver *solver = sorter->solver;
    uint64_t each = sort_samples_each(solver->members);
    uint64_t pitch = (uint64_t)(solver->members - 1) * each;
    for (int c = 1; c < solver->members; c++) {
        struct range window = sorter->cuts[c].windows[solver->member];
        struct sample_spacing spacing = cut_spacing(window, each);
        struct sort_sampling sampling = {
            sorter->order, sorter->output + window.first * sorter->order.size, spacing.stride,
            spacing.count,
            sorter->at.samples + (uint64_t)solver->member * pitch + (uint64_t)(c - 1) * each};
        if (spacing.count > 0)
            TRY(solver->ops->launch(solver, "sample", sorter->kernels->sample, &sampling,
                                    sizeof sampling, err));
    }
    struct range parts[GANG_MAX_MEMBERS];
    uint64_t part_bytes = pitch * sizeof *sorter->keys;
    for (int m = 0; m < solver->members; m++)
        parts[m] = (struct range){(uint64_t)m * part_bytes, part_bytes};
    TRY(solver->ops->gather(solver, (char *)sorter->at.samples, parts, err));
    TRY(solver_read(solver, sorter->keys, sorter->at.samples,
                    (uint64_t)solver->members * part_bytes, err));
    for (int c = 1; c < solver->members; c++)
        if (!cut_is_exact(&sorter->cuts[c]))
            cut_narrow(&sorter->cuts[c], sorter->keys + (uint64_t)(c - 1) * each, pitch, each);
    return WQ_OK;
}

/* The bytes of one member's run that end at another. */
static struct range part_of(const struct sorter *sorter, int from, int to)
{
    uint64_t first = sorter->cuts[to].windows[from].first;
    uint64_t end = sorter->cuts[to + 1].windows[from].first;
    return (struct range){first * sorter->order.size, (end - first) * sorter->order.size};
}

/* Into the spare memory, where member m's part then lies from byte `starts[m]` on. */
static enum status exchange(struct sorter *sorter, uint64_t *starts, struct error *err)
{
    struct solver *solver = sorter->solver;
    struct letter out[GANG_MAX_MEMBERS];
    struct letter in[GANG_MAX_MEMBERS];
    uint64_t most_bytes = 0;
    for (int m = 0; m < solver->members; m++) {
        struct range sent = part_of(sorter, solver->member, m);
        out[m] = (struct letter){sorter->output + sent.first, sent.count};
        in[m] =
            (struct letter){sorter->at.spare + starts[m], part_of(sorter, m, solver->member).count};
        starts[m + 1] = starts[m] + in[m].bytes;
        for (int to = 0; to < solver->members; to++)
            most_bytes = max_u64(most_bytes, to == m ? 0 : part_of(sorter, m, to).count);
    }
    struct letter kept = out[solver->member];
    out[solver->member].bytes = in[solver->member].bytes = 0;
    TRY(solver->ops->post_letters(solver, out, in, most_bytes, err));
    struct device *device = solver->call->device;
    TRY(device->ops->queue_copy(device, COPY_WITHIN, in[solver->member].memory, kept.memory,
                                kept.bytes, err));
    return solver->ops->await_letters(solver, err);
}

/* Joins neighbouring runs of `width` members' parts each. */
static enum status merge_pairs(struct sorter *sorter, const uint64_t *starts, int width,
                               const char *from, char *to, struct error *err)
{
    struct solver *solver = sorter->solver;
    for (int m = 0; m < solver->members; m += 2 * width) {
        uint64_t first = starts[m];
        uint64_t middle = starts[m + width < solver->members ? m + width : solver->members];
        uint64_t end = starts[m + 2 * width < solver->members ? m + 2 * width : solver->members];
        if (first == end)
            continue;
        size_t size = sorter->order.size;
        struct sort_merge merge = {sorter->order,
                                   {from + first, from + middle},
                                   {(middle - first) / size, (end - middle) / size},
                                   to + first,
                                   sorter->at.splits};
        TRY(solver->ops->launch(solver, "merge", sorter->kernels->merge, &merge, sizeof merge,
                                err));
        solver->ops->charge(solver, (struct cost){2 * (double)(end - first), NAN});
    }
    return WQ_OK;
}

static enum status merge_all(struct sorter *sorter, const uint64_t *starts, struct error *err)
{
    const struct solver *solver = sorter->solver;
    char *from = sorter->at.spare;
    char *to = sorter->output;
    for (int width = 1; width < solver->members; width *= 2) {
        TRY(merge_pairs(sorter, starts, width, from, to, err));
        char *merged = to;
        to = from;
        from = merged;
    }
    struct device *device = solver->call->device;
    return from == sorter->output ? WQ_OK
                                  : device->ops->queue_copy(device, COPY_WITHIN, to, from,
                                                            starts[solver->members], err);
}

static enum status sort_across(struct sorter *sorter, struct sort_run run, struct error *err)
{
    struct solver *solver = sorter->solver;
    run.count = share_of(solver, solver->member).count;
    if (run.count > 0) {
        TRY(solver->ops->launch(solver, NULL, sorter->kernels->sort, &run, sizeof run, err));
        solver->ops->charge(solver,
                            (struct cost){2 * (double)(run.count * sorter->order.size), NAN});
    }
    open_cuts(sorter);
    for (int c = 1; c < solver->members; c++)
        while (!cut_is_exact(&sorter->cuts[c]))
            TRY(sample_round(sorter, err));
    uint64_t starts[GANG_MAX_MEMBERS + 1] = {0};
    TRY(exchange(sorter, starts, err));
    return merge_all(sorter, starts, err);
}

enum status sort_solve(const struct op_call *call, const struct sort_kernels *kernels,
                       struct error *err)
{
    const struct sort_params *params = call->params;
    struct sort_run run = {params,       call->output_dtype, call->inputs[0],
                           call->output, call->scratch,      params->count};
    if (!call->solver || call->solver->members == 1)
        return kernels->sort(&(struct op_call){.device = call->device, .params = &run}, err);

    size_t members = (size_t)call->solver->members;
    struct sorter sorter = {
        .solver = call->solver,
        .kernels = kernels,
        .order = params->order,
        .at = sort_carve(&(struct carver){call->scratch, 0}, params, (int)members),
        .output = call->output,
        .windows = alloc_zeroed((members + 1) * members, sizeof *sorter.windows),
        .keys = alloc_zeroed(members * (members - 1) * sort_samples_each((int)members),
                             sizeof *sorter.keys)};
    enum status status = sort_across(&sorter, run, err);
    free(sorter.windows);
    free(sorter.keys);
    return status;
}

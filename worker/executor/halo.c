#include "worker/executor/halo.h"

#include "proto/base.h"
#include "worker/executor/calls.h"

/* A seam has three reaches: a halo, the rows that it makes, and those that they read beyond. */
enum { SEAM_REACHES = 3 };

/* Rows of the output, and where the rows of the image lie that they follow from. */
struct zone {
    struct range made, held;
    char *memory;
};

/* A share that is too thin for a middle is all top, and that takes the memory of both seams. */
enum { ZONE_MIDDLE, ZONE_TOP, ZONE_BOTTOM, ZONE_COUNT };

/* A filter's output has the shape of its image. */
static uint64_t row_bytes_of(const struct plan_step *step)
{
    return plan_unit_bytes(step, &step->layout.outputs[0]);
}

static struct range share_of(const struct task *task, const struct plan_step *step, int member)
{
    return shape_share_rows(&step->layout.outputs[0], member, task->gang.members);
}

static struct range within_reach(const struct plan_step *step, struct range rows)
{
    return rows_within_reach(rows, step->layout.reach, shape_rows(&step->layout.outputs[0]));
}

static void find_zones(const struct task *task, const struct plan_step *step,
                       struct zone zones[ZONE_COUNT])
{
    struct range own = share_of(task, step, task->gang.member);
    uint64_t reach = step->layout.reach;
    bool is_thin = own.count <= (2 * SEAM_REACHES - 2) * reach;
    bool is_last = range_end(own) == shape_rows(&step->layout.outputs[0]);
    struct range top = {own.first, is_thin ? own.count : own.first > 0 ? reach : 0};
    uint64_t bottom_rows = is_thin || is_last ? 0 : reach;
    struct range bottom = {range_end(own) - bottom_rows, bottom_rows};
    char *seams = task_state_of(task, step)->seams;
    const struct shard *image = &task->shards[step->inputs[0]];
    zones[ZONE_MIDDLE] = (struct zone){{range_end(top), own.count - top.count - bottom.count},
                                       own,
                                       shard_at(image, image->own.first)};
    zones[ZONE_TOP] = (struct zone){top, within_reach(step, top), seams};
    zones[ZONE_BOTTOM] = (struct zone){bottom, within_reach(step, bottom),
                                       seams + SEAM_REACHES * reach * row_bytes_of(step)};
}

/* Those of `rows` that the zone holds. */
static struct letter letter_in(const struct zone *zone, struct range rows, uint64_t row_bytes)
{
    rows = range_overlap(rows, zone->held);
    if (rows.count == 0)
        return (struct letter){0};
    return (struct letter){zone->memory + (rows.first - zone->held.first) * row_bytes,
                           rows.count * row_bytes};
}

uint64_t halo_seam_bytes(const struct plan_step *step)
{
    uint64_t rows = min_u64(step->layout.reach, shape_rows(&step->layout.outputs[0]));
    return 2 * rows * SEAM_REACHES * row_bytes_of(step);
}

enum status halo_exchange(struct runner *runner, struct task *task, const struct plan_step *step,
                          struct error *err)
{
    if (step->layout.reach == 0)
        return WQ_OK;
    uint64_t row_bytes = row_bytes_of(step);
    struct zone zones[ZONE_COUNT];
    find_zones(task, step, zones);
    const struct zone *own = &zones[ZONE_MIDDLE];
    for (const struct zone *seam = &zones[ZONE_TOP]; seam <= &zones[ZONE_BOTTOM]; seam++) {
        struct letter to = letter_in(seam, own->held, row_bytes);
        if (to.bytes > 0)
            TRY(runner->device->ops->queue_copy(runner->device, COPY_WITHIN, to.memory,
                                                letter_in(own, seam->held, row_bytes).memory,
                                                to.bytes, err));
    }
    struct letter out[GANG_MAX_MEMBERS] = {0};
    struct letter in[GANG_MAX_MEMBERS] = {0};
    for (int m = 0; m < task->gang.members; m++) {
        if (m == task->gang.member)
            continue;
        struct range theirs = share_of(task, step, m);
        bool is_below = m > task->gang.member && zones[ZONE_BOTTOM].made.count > 0;
        out[m] = letter_in(own, within_reach(step, theirs), row_bytes);
        in[m] = letter_in(&zones[is_below ? ZONE_BOTTOM : ZONE_TOP], theirs, row_bytes);
    }
    return call_exchange(runner, task, step, out, in, step->layout.reach * row_bytes, err);
}

enum status halo_filter(struct runner *runner, struct task *task, const struct plan_step *step,
                        const struct op_call *call, struct error *err)
{
    struct zone zones[ZONE_COUNT];
    find_zones(task, step, zones);
    for (const struct zone *zone = zones; zone < zones + ZONE_COUNT; zone++) {
        struct range rows = range_overlap(zone->made, (struct range){call->first, call->count});
        if (rows.count == 0)
            continue;
        bool is_seam = zone != &zones[ZONE_MIDDLE];
        if (is_seam)
            TRY(runner->device->ops->queue_rejoin(runner->device, err));
        struct op_call part = *call;
        part.inputs[0] = zone->memory;
        part.band_first = zone->held.first;
        part.first = rows.first;
        part.count = rows.count;
        part.output = (char *)call->output + (rows.first - call->first) * row_bytes_of(step);
        struct metered_call metered = {.step = step,
                                       .role = is_seam && zones[ZONE_MIDDLE].made.count > 0 ? "seam"
                                                                                            : NULL,
                                       .cost = plan_step_cost(&task->spec.plan, step, rows.count)};
        TRY(call_op(task, op_kernels_for(step->op, runner->device->backend)->run, &part, metered,
                    rows.first == zone->made.first, err));
    }
    return WQ_OK;
}

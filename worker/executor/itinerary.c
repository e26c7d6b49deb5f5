#include "worker/executor/itinerary.h"

#include <stdlib.h>

#include "proto/base.h"

#define NONE SIZE_MAX

/* A step runs as late as its consumers allow: in their pass if they take its rows as they come,
 * else a level earlier. Steps of one level that share an array's rows make a pass. */
struct stop {
    size_t step;
    size_t level;  /* Counted from the end. */
    size_t leader; /* The first step of its pass, once they are all joined. */
    enum pass_kind kind;
    bool alone, banded, idle;
};

struct tiling product_extents(const struct plan *plan, const struct plan_step *step)
{
    const struct shape *a = &plan->arrays[step->inputs[0]].shape;
    const struct shape *b = &plan->arrays[step->inputs[1]].shape;
    return (struct tiling){.rows = a->ndim == 2 ? a->dims[0] : 1,
                           .inner = shape_rows(b),
                           .columns = shape_row_elements(b)};
}

struct range rows_within_reach(struct range rows, uint64_t reach, uint64_t height)
{
    if (rows.count == 0)
        return rows;
    uint64_t first = rows.first - min_u64(rows.first, reach);
    return (struct range){first, min_u64(range_end(rows) + reach, height) - first};
}

static bool needs_tiles(const struct plan *plan, const struct plan_step *step, uint64_t tile_above)
{
    if (!step->layout.product)
        return false;
    struct tiling size = product_extents(plan, step);
    const struct shape *b = &plan->arrays[step->inputs[1]].shape;
    uint64_t row_bytes = size.inner * dtype_size(b->dtype) +
                         size.columns * dtype_size(step->layout.outputs[0].dtype);
    return shape_bytes(b) + RING_SLOTS * row_bytes > tile_above;
}

static struct stop stop_for(const struct plan *plan, size_t s, uint64_t tile_above)
{
    const struct plan_step *step = &plan->steps[s];
    struct stop stop = {.step = s, .leader = s, .kind = PASS_USER, .alone = true};
    if (step->op->user_code && step->layout.split == SPLIT_NONE)
        return stop;
    stop.kind = needs_tiles(plan, step, tile_above) ? PASS_TILES : PASS_STREAM;
    if (step->layout.solves)
        stop.kind = PASS_SOLVE;
    stop.banded = step->layout.filter &&
                  shape_share_bytes(&plan->arrays[step->inputs[0]].shape, 0, plan->members).count >
                      tile_above;
    stop.alone = stop.kind != PASS_STREAM || stop.banded || step->layout.split == SPLIT_NONE;
    stop.idle = !step->op->user_code && shape_elements(&step->layout.outputs[0]) == 0;
    return stop;
}

/* `latest[a]` is one more than the lowest level at which the array's maker may run, or 0. */
static void set_levels(const struct plan *plan, struct stop *stops, size_t *latest)
{
    size_t floor = 0;
    size_t highest = 0;
    for (size_t s = plan->step_count; s-- > 0;) {
        const struct plan_step *step = &plan->steps[s];
        struct stop *stop = &stops[s];
        size_t wanted = 0;
        for (size_t o = 0; o < step->layout.output_count; o++) {
            bool breaks = stop->alone || plan_output_is_whole(step, o);
            if (latest[step->output + o])
                wanted = max_u64(wanted, latest[step->output + o] + breaks);
        }
        /* One that nothing reads stays by its neighbour, or its inputs would be held to the end. */
        size_t neighbour = s + 1 < plan->step_count ? stops[s + 1].level : 0;
        stop->level = max_u64(floor, wanted ? wanted - 1 : neighbour);
        /* Nothing moves past a user's kernel that runs once, which can print or fail. */
        if (stop->kind == PASS_USER)
            floor = (stop->level = highest + 1) + 1;
        highest = max_u64(highest, stop->level);
        for (size_t i = 0; i < step->layout.input_count; i++) {
            bool waits = stop->alone || plan_input_is_awaited(step, i);
            latest[step->inputs[i]] = max_u64(latest[step->inputs[i]], stop->level + waits + 1);
        }
    }
}

static size_t leader_of(const struct stop *stops, size_t s)
{
    while (stops[s].leader != s)
        s = stops[s].leader;
    return s;
}

static size_t array_count(const struct plan_step *step)
{
    return step->layout.input_count + step->layout.output_count;
}

/* The array of a step's input or, after those, of an output; NONE if it does not run through. */
static size_t streamed_array(const struct plan_step *step, size_t i)
{
    if (i < step->layout.input_count)
        return plan_input_is_awaited(step, i) ? NONE : step->inputs[i];
    size_t output = i - step->layout.input_count;
    return plan_output_is_whole(step, output) ? NONE : step->output + output;
}

static bool shares_rows(const struct plan_step *a, const struct plan_step *b)
{
    for (size_t i = 0; i < array_count(a); i++)
        for (size_t j = 0; j < array_count(b); j++)
            if (streamed_array(a, i) != NONE && streamed_array(a, i) == streamed_array(b, j))
                return true;
    return false;
}

static void join_passes(const struct plan *plan, struct stop *stops)
{
    for (size_t s = 0; s < plan->step_count; s++) {
        for (size_t t = 0; t < s && !stops[s].alone && !stops[s].idle; t++) {
            if (stops[t].level != stops[s].level || stops[t].alone || stops[t].idle ||
                !shares_rows(&plan->steps[s], &plan->steps[t]))
                continue;
            size_t a = leader_of(stops, s);
            size_t b = leader_of(stops, t);
            stops[max_u64(a, b)].leader = min_u64(a, b);
        }
    }
    for (size_t s = 0; s < plan->step_count; s++)
        stops[s].leader = leader_of(stops, s);
}

static int compare_stops(const void *left, const void *right)
{
    const struct stop *a = left;
    const struct stop *b = right;
    if (a->level != b->level)
        return a->level > b->level ? -1 : 1;
    if (a->leader != b->leader)
        return a->leader < b->leader ? -1 : 1;
    return (a->step > b->step) - (a->step < b->step);
}

struct strand *pass_strand(const struct pass *pass, size_t array)
{
    for (size_t i = 0; i < pass->strand_count; i++)
        if (pass->strands[i].array == array)
            return &pass->strands[i];
    return NULL;
}

static void list_strands(const struct plan *plan, const size_t *order, struct pass *pass)
{
    for (size_t at = pass->first; at < pass->first + pass->count; at++) {
        const struct plan_step *step = &plan->steps[order[at]];
        for (size_t i = 0; i < array_count(step); i++) {
            bool banded = pass->banded && i == 0;
            size_t array = banded ? step->inputs[0] : streamed_array(step, i);
            if (array == NONE || pass_strand(pass, array))
                continue;
            const struct shape *shape = &plan->arrays[array].shape;
            *APPEND(pass->strands, pass->strand_count) =
                (struct strand){.array = array,
                                .unit_bytes = dtype_size(shape->dtype) *
                                              (pass->by_rows ? shape_row_elements(shape) : 1),
                                .made = i >= step->layout.input_count,
                                .banded = banded,
                                .reach = banded ? step->layout.reach : 0};
        }
    }
}

static void list_passes(struct itinerary *itinerary, const struct plan *plan,
                        const struct stop *stops)
{
    itinerary->passes = alloc_zeroed(plan->step_count, sizeof *itinerary->passes);
    itinerary->order = alloc_zeroed(plan->step_count, sizeof *itinerary->order);
    struct pass *pass = NULL;
    for (const struct stop *stop = stops; stop < stops + plan->step_count; stop++) {
        if (stop->idle)
            continue;
        if (!pass || stop->leader == stop->step) {
            pass = &itinerary->passes[itinerary->pass_count++];
            pass->kind = stop->kind;
            pass->banded = stop->banded;
            pass->first = itinerary->count;
        }
        pass->count++;
        pass->by_rows |= plan->steps[stop->step].layout.split == SPLIT_ROWS;
        pass->has_pieces |= stop->kind == PASS_STREAM && plan->steps[stop->step].op->user_code;
        itinerary->order[itinerary->count++] = stop->step;
    }
    for (size_t p = 0; p < itinerary->pass_count; p++)
        if (itinerary->passes[p].kind == PASS_STREAM)
            list_strands(plan, itinerary->order, &itinerary->passes[p]);
}

void itinerary_draw(struct itinerary *itinerary, const struct plan *plan, uint64_t tile_above)
{
    itinerary_release(itinerary);
    struct stop *stops = alloc_zeroed(plan->step_count, sizeof *stops);
    size_t *latest = alloc_zeroed(plan->array_count, sizeof *latest);
    for (size_t s = 0; s < plan->step_count; s++)
        stops[s] = stop_for(plan, s, tile_above);
    set_levels(plan, stops, latest);
    join_passes(plan, stops);
    qsort(stops, plan->step_count, sizeof *stops, compare_stops);
    list_passes(itinerary, plan, stops);
    free(latest);
    free(stops);
}

void itinerary_release(struct itinerary *itinerary)
{
    for (size_t p = 0; p < itinerary->pass_count; p++) {
        free(itinerary->passes[p].strands);
        free(itinerary->passes[p].counts);
    }
    free(itinerary->passes);
    free(itinerary->order);
    *itinerary = (struct itinerary){0};
}

struct range pass_units(const struct plan *plan, const struct itinerary *itinerary,
                        const struct pass *pass, int member, int members)
{
    if (pass->by_rows)
        return shape_share_rows(&plan->arrays[pass->strands[0].array].shape, member, members);
    return plan_step_units(plan, &plan->steps[itinerary->order[pass->first]], member, members);
}

uint64_t pass_step_units(const struct plan *plan, const struct pass *pass,
                         const struct plan_step *step)
{
    if (!pass->by_rows || step->layout.split == SPLIT_ROWS)
        return 1;
    return shape_row_elements(&plan->arrays[plan_step_leader(step)].shape);
}

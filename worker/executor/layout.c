#include "worker/executor/layout.h"

#include <stdlib.h>

#include "proto/base.h"
#include "worker/executor/halo.h"
#include "worker/executor/solve.h"
#include "worker/guest/ledger.h"

/* The least that stays empty on each side of an array, in a task with a user's kernel. */
#define GUARD_BYTES KIB(64)

/* A chunk's launch costs some 15 us, which is 1% of the time that its bytes take to arrive. But a
 * cached array keeps its chunks, and those take no time. So they are larger where nothing waits for
 * the first: no writer, and no kernel that takes longer than the reading. */
#define CHUNK_BYTES MIB(64)
#define UNHURRIED_CHUNK_BYTES MIB(256)

/* Of any array in a piece of a user's kernel, unless one row is larger. An `int` then counts its
 * elements, and the kernel's own copy costs little memory. */
#define MAX_PIECE_BYTES MIB(1024)

/* Units. It keeps vector loads aligned and a product's tiles full. */
enum { CHUNK_ALIGNMENT = 256 };

/* Square tiles need the least reading. But whole rows go to the disk in one run, which is worth the
 * extra reading of tiles up to this many times as wide as they are high. */
#define MAX_TILE_ASPECT 32.0

static const struct plan *plan_of(const struct layout *layout)
{
    return &layout->task->spec.plan;
}

static void note_use(struct use *use, size_t pass, size_t place, bool whole)
{
    if (use->first_pass == SIZE_MAX) {
        use->first_pass = pass;
        use->first_place = place;
    }
    use->last_pass = pass;
    use->last_place = place;
    use->whole |= whole;
}

static void note_uses(struct layout *layout, size_t p, size_t place)
{
    const struct itinerary *itinerary = &layout->task->itinerary;
    const struct plan_step *step = task_step_at(layout->task, place);
    struct use *uses = layout->uses;
    task_state_of(layout->task, step)->place = place;
    if (itinerary->passes[p].kind == PASS_TILES) {
        uses[step->inputs[0]].tiled = uses[step->inputs[1]].tiled = true;
        uses[step->output].made_in_tiles = true;
        return;
    }
    bool banded = itinerary->passes[p].banded;
    if (banded)
        uses[step->inputs[0]].tiled = true;
    for (size_t i = banded; i < step->layout.input_count; i++) {
        note_use(&uses[step->inputs[i]], p, place, plan_input_is_whole(step, i));
        uses[step->inputs[i]].awaited |= plan_input_is_awaited(step, i);
        uses[step->inputs[i]].beside_user_code |=
            itinerary->passes[p].has_pieces && !plan_input_is_awaited(step, i);
    }
    for (size_t o = 0; o < step->layout.output_count; o++) {
        note_use(&uses[step->output + o], p, place, plan_output_is_whole(step, o));
        uses[step->output + o].awaited |= step->layout.solves;
        uses[step->output + o].beside_user_code |= itinerary->passes[p].has_pieces;
    }
}

/* For the member with the largest share. */
static uint64_t bytes_held(const struct layout *layout, size_t array)
{
    const struct shape *shape = &plan_of(layout)->arrays[array].shape;
    return layout->uses[array].whole
               ? shape_bytes(shape)
               : shape_share_bytes(shape, 0, layout->task->gang.members).count;
}

static void route_array(struct layout *layout, size_t a, uint64_t spill_above)
{
    const struct plan_array *array = &plan_of(layout)->arrays[a];
    const struct use *use = &layout->uses[a];
    struct shard *shard = &layout->task->shards[a];
    bool used = use->first_pass != SIZE_MAX;
    bool crosses = used && use->first_pass != use->last_pass;
    shard->held = use->whole ? (struct range){0, shape_bytes(&array->shape)} : shard->own;
    shard->at_once =
        use->whole || use->awaited || (crosses && bytes_held(layout, a) <= spill_above);
    shard->spilled = array->origin == ARRAY_COMPUTED && shape_bytes(&array->shape) > 0 &&
                     (use->tiled || (use->made_in_tiles && used) || (crosses && !shard->at_once));
    shard->block_bytes = 0;
}

void layout_route(struct layout *layout, uint64_t spill_above)
{
    const struct plan *plan = plan_of(layout);
    struct itinerary *itinerary = &layout->task->itinerary;
    itinerary_draw(itinerary, plan, spill_above);
    free(layout->uses);
    layout->uses = alloc_zeroed(plan->array_count, sizeof *layout->uses);
    for (size_t a = 0; a < plan->array_count; a++)
        layout->uses[a].first_pass = SIZE_MAX;
    for (size_t p = 0; p < itinerary->pass_count; p++)
        for (size_t i = 0; i < itinerary->passes[p].count; i++)
            note_uses(layout, p, itinerary->passes[p].first + i);
    for (size_t a = 0; a < plan->array_count; a++)
        route_array(layout, a, spill_above);
}

static void add_buffer(struct layout *layout, char **home, uint64_t bytes, size_t first_place,
                       size_t last_place)
{
    struct task *task = layout->task;
    layout->homes = alloc_grow(layout->homes, task->buffer_count, sizeof *layout->homes);
    layout->homes[task->buffer_count] = home;
    *APPEND(task->buffers, task->buffer_count) =
        (struct buffer){.bytes = bytes, .first_step = first_place, .last_step = last_place};
}

static size_t last_place_of(const struct pass *pass)
{
    return pass->first + pass->count - 1;
}

static bool lies_at_once(const struct shard *shard)
{
    return shard->at_once || shard->block_bytes > 0;
}

static bool comes_from_host(const struct layout *layout, const struct strand *strand)
{
    return !strand->made && (plan_of(layout)->arrays[strand->array].origin != ARRAY_COMPUTED ||
                             layout->task->shards[strand->array].spilled);
}

/* In or out. */
static bool moves(const struct layout *layout, const struct strand *strand)
{
    const struct shard *shard = &layout->task->shards[strand->array];
    return !strand->made || shard->kept || shard->spilled;
}

/* It does not depend on what is cached, so a job's sums are added in the same order every time.
 * A pass that reads nothing has no wait to hide, and is one chunk if it fits. */
static uint64_t chunk_units_for(const struct layout *layout, const struct pass *pass,
                                uint64_t window_bytes)
{
    uint64_t bytes_in = 0;
    uint64_t widest = 1;
    bool hurried = pass->by_rows;
    for (const struct strand *strand = pass->strands; strand < pass->strands + pass->strand_count;
         strand++) {
        bytes_in += comes_from_host(layout, strand) ? strand->unit_bytes : 0;
        widest = max_u64(widest, strand->unit_bytes);
        hurried |= strand->made && moves(layout, strand);
    }
    uint64_t usual_bytes = hurried ? CHUNK_BYTES : UNHURRIED_CHUNK_BYTES;
    uint64_t chunk_bytes = layout->chunk_bytes ? layout->chunk_bytes : usual_bytes;
    if (pass->has_pieces)
        window_bytes = min_u64(window_bytes, MAX_PIECE_BYTES);
    uint64_t units = max_u64(window_bytes / widest, 1);
    if (bytes_in > 0)
        units = min_u64(units, max_u64(chunk_bytes / bytes_in, CHUNK_ALIGNMENT));
    return units < CHUNK_ALIGNMENT ? units : units - units % CHUNK_ALIGNMENT;
}

/* A user's kernel is timed and profiled on its last piece, which must not be a remnant. */
static uint64_t even_out(uint64_t chunk_units, uint64_t units)
{
    uint64_t even = divide_up(units, divide_up(units, chunk_units));
    return min_u64(round_up_u64(even, CHUNK_ALIGNMENT), chunk_units);
}

/* What is neither loaded nor saved needs one slot, and only from its maker to its last reader. */
static void add_strands(struct layout *layout, struct pass *pass, uint64_t window_bytes)
{
    const struct task *task = layout->task;
    uint64_t units =
        pass_units(plan_of(layout), &task->itinerary, pass, 0, task->gang.members).count;
    pass->chunk_units = min_u64(chunk_units_for(layout, pass, window_bytes), max_u64(units, 1));
    if (pass->has_pieces && units > 0)
        pass->chunk_units = even_out(pass->chunk_units, units);
    for (struct strand *strand = pass->strands; strand < pass->strands + pass->strand_count;
         strand++) {
        const struct shard *shard = &task->shards[strand->array];
        const struct use *use = &layout->uses[strand->array];
        bool ring = moves(layout, strand);
        strand->slots = lies_at_once(shard) && !strand->banded ? 0 : ring ? RING_SLOTS : 1;
        strand->slot_bytes = (pass->chunk_units + 2 * strand->reach) * strand->unit_bytes;
        uint64_t all_units = units + 2 * strand->reach * divide_up(units, pass->chunk_units);
        if (strand->slots > 0)
            add_buffer(layout, &strand->memory,
                       min_u64(strand->slots * strand->slot_bytes, all_units * strand->unit_bytes),
                       ring ? pass->first : use->first_place,
                       ring ? last_place_of(pass) : use->last_place);
    }
}

static uint64_t halve(uint64_t extent)
{
    uint64_t half = divide_up(extent, 2);
    return half > CHUNK_ALIGNMENT ? round_up_u64(half, CHUNK_ALIGNMENT) : half;
}

/* Until none of a product's three tiles is above `window_bytes`. Each input is read once for every
 * tile across the other, whatever the tiles' depth. So they become shallow before they become
 * narrow. */
static void shrink_tile(struct tiling *tile, uint64_t in_size, uint64_t out_size,
                        uint64_t window_bytes)
{
    bool stays_whole = (double)tile->columns * (double)(tile->columns * out_size) <=
                       MAX_TILE_ASPECT * (double)window_bytes;
    for (;;) {
        uint64_t in_bytes = max_u64(tile->rows, tile->columns) * tile->inner * in_size;
        uint64_t out_bytes = tile->rows * tile->columns * out_size;
        uint64_t *side =
            tile->rows > (stays_whole ? 1 : tile->columns) ? &tile->rows : &tile->columns;
        if (tile->inner > 1 && (4 * in_bytes > out_bytes || *side == 1))
            side = &tile->inner;
        if (max_u64(in_bytes, out_bytes) <= window_bytes || *side == 1)
            return;
        *side = halve(*side);
    }
}

static void add_tile_ring(struct layout *layout, const struct pass *pass, char **home,
                          uint64_t tile_bytes)
{
    add_buffer(layout, home, RING_SLOTS * round_up_u64(tile_bytes, ARENA_ALIGNMENT), pass->first,
               pass->first);
}

static void add_tiles(struct layout *layout, struct pass *pass, uint64_t window_bytes)
{
    const struct task *task = layout->task;
    const struct plan_step *step = task_step_at(task, pass->first);
    struct tiling whole = product_extents(plan_of(layout), step);
    struct tiling *tile = &pass->tiling;
    *tile = (struct tiling){.rows = divide_up(whole.rows, (uint64_t)task->gang.members),
                            .inner = max_u64(whole.inner, 1),
                            .columns = whole.columns};
    enum dtype out_dtype = step->layout.outputs[0].dtype;
    uint64_t in_size = dtype_size(plan_of(layout)->arrays[step->inputs[0]].shape.dtype);
    uint64_t out_size = dtype_size(out_dtype);
    shrink_tile(tile, in_size, out_size, window_bytes);

    add_tile_ring(layout, pass, &tile->inputs[0], tile->rows * tile->inner * in_size);
    add_tile_ring(layout, pass, &tile->inputs[1], tile->inner * tile->columns * in_size);
    add_tile_ring(layout, pass, &tile->output, tile->rows * tile->columns * out_size);
    if (tile->inner < whole.inner && dtype_kind(out_dtype) == KIND_FLOAT && out_size < 4)
        add_buffer(layout, &tile->sums, tile->rows * tile->columns * sizeof(float), pass->first,
                   pass->first);
}

static bool is_needed_again(const struct layout *layout, const struct plan_step *step, size_t input,
                            size_t place)
{
    for (size_t i = 0; i < step->layout.input_count; i++)
        if (i != input && step->inputs[i] == step->inputs[input])
            return true;
    return task_replays(layout->task) || step->layout.inputs[input].reread ||
           layout->uses[step->inputs[input]].last_place > place;
}

/* Chunks lie side by side, and are on the move while the kernel runs. So it works on copies, each
 * with guards around it. */
static void add_piece_memory(struct layout *layout, const struct pass *pass, size_t place)
{
    const struct plan_step *step = task_step_at(layout->task, place);
    struct step_state *state = task_state_of(layout->task, step);
    add_buffer(layout, &state->partials,
               ledger_bytes(&step->layout) * (uint64_t)layout->task->gang.members, pass->first,
               last_place_of(pass));
    for (size_t i = 0; i < step->layout.input_count; i++) {
        const struct shape *shape = &plan_of(layout)->arrays[step->inputs[i]].shape;
        if (step->layout.inputs[i].exposed)
            add_buffer(layout, &state->copies[i],
                       plan_input_is_whole(step, i)
                           ? shape_bytes(shape)
                           : pass->chunk_units * plan_unit_bytes(step, shape),
                       place, place);
    }
    for (size_t o = 0; o < step->layout.output_count; o++) {
        const struct shape *shape = &step->layout.outputs[o];
        add_buffer(layout, &state->pieces[o],
                   step->layout.summed[o] ? shape_bytes(shape)
                                          : pass->chunk_units * plan_unit_bytes(step, shape),
                   place, place);
    }
}

static void add_step_memory(struct layout *layout, const struct pass *pass, size_t place)
{
    const struct plan_step *step = task_step_at(layout->task, place);
    struct step_state *state = task_state_of(layout->task, step);
    if (step->layout.partial_bytes)
        add_buffer(layout, &state->partials,
                   step->layout.partial_bytes * (size_t)layout->task->gang.members, pass->first,
                   last_place_of(pass));
    if (step->layout.solves)
        add_buffer(layout, &state->partials,
                   sizeof(struct solve_note) * (size_t)layout->task->gang.members, place, place);
    if (halo_is_needed(layout->task, pass, step))
        add_buffer(layout, &state->seams, halo_seam_bytes(step), pass->first, last_place_of(pass));
    if (step->layout.wants_spare)
        add_buffer(layout, &state->spare,
                   shape_share_bytes(&step->layout.outputs[0], 0, layout->task->gang.members).count,
                   place, place);
    if (step->layout.scratch_bytes)
        add_buffer(layout, &state->scratch, step->layout.scratch_bytes,
                   step->layout.carries ? pass->first : place,
                   step->layout.carries ? last_place_of(pass) : place);
    if (step->op->user_code && pass->kind == PASS_STREAM) {
        add_piece_memory(layout, pass, place);
        return;
    }
    for (size_t i = 0; i < step->layout.input_count; i++)
        if (step->layout.inputs[i].exposed && is_needed_again(layout, step, i, place))
            add_buffer(layout, &state->copies[i],
                       shape_bytes(&plan_of(layout)->arrays[step->inputs[i]].shape), place, place);
}

/* Returns the bytes of the cache's blocks. */
static uint64_t add_arrays(struct layout *layout)
{
    const struct pass *passes = layout->task->itinerary.passes;
    uint64_t block_bytes = 0;
    for (size_t a = 0; a < plan_of(layout)->array_count; a++) {
        struct shard *shard = &layout->task->shards[a];
        const struct use *use = &layout->uses[a];
        block_bytes += shard->block_bytes;
        if (shard->block_bytes > 0 ? layout->cache_is_apart : shard->at_once)
            add_buffer(layout, &shard->memory, bytes_held(layout, a), passes[use->first_pass].first,
                       last_place_of(&passes[use->last_pass]));
    }
    return block_bytes;
}

uint64_t layout_arrange(struct layout *layout, uint64_t window_bytes)
{
    struct task *task = layout->task;
    task->buffer_count = 0;
    uint64_t block_bytes = add_arrays(layout);
    for (size_t p = 0; p < task->itinerary.pass_count; p++) {
        struct pass *pass = &task->itinerary.passes[p];
        if (task->gang.members > 1 && (pass->kind == PASS_TILES || pass->banded))
            add_buffer(layout, &task->roll_call, (uint64_t)task->gang.members, 0, SIZE_MAX);
        if (pass->kind == PASS_TILES)
            add_tiles(layout, pass, window_bytes);
        else if (pass->kind == PASS_STREAM)
            add_strands(layout, pass, window_bytes);
        for (size_t i = 0; i < pass->count; i++)
            add_step_memory(layout, pass, pass->first + i);
    }
    if (task_replays(task) && layout->device->backend == BACKEND_CUDA) {
        add_buffer(layout, &task->flush_memory, layout->device->gpu.flush_bytes, SIZE_MAX,
                   SIZE_MAX);
        for (size_t b = 0; b < task->buffer_count; b++)
            task->buffers[b].last_step = SIZE_MAX;
    }
    layout->arena_bytes = arena_lay_out(task->buffers, task->buffer_count,
                                        plan_of(layout)->user_code ? GUARD_BYTES : 0);
    layout->arena_bytes = max_u64(layout->arena_bytes, ARENA_ALIGNMENT); /* Each task has one. */
    return layout->arena_bytes + block_bytes;
}

void layout_settle(const struct layout *layout, char *arena)
{
    const struct task *task = layout->task;
    for (size_t b = 0; b < task->buffer_count; b++)
        *layout->homes[b] = arena + task->buffers[b].offset;
    for (size_t a = 0; a < plan_of(layout)->array_count; a++) {
        struct shard *shard = &task->shards[a];
        shard->at_once = lies_at_once(shard);
        if (shard->block && !layout->cache_is_apart)
            shard->memory = shard->block->memory;
    }
}

void layout_release(struct layout *layout)
{
    free(layout->uses);
    free(layout->homes);
}

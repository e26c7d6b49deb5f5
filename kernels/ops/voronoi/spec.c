#include "kernels/ops/voronoi/voronoi.h"

#include "proto/base.h"

/* Each of these reads every site, so there are only enough to give a GPU's blocks work. */
enum { MAX_FIRST_TILES = 256 };

static const struct param params[] = {
    IMAGE_SIDE_PARAM(struct voronoi_params, width),
    IMAGE_SIDE_PARAM(struct voronoi_params, height),
    {0},
};

static uint64_t tiles_of(const struct voronoi_params *voronoi, int side)
{
    return divide_up((uint64_t)voronoi->width, (uint64_t)side) *
           divide_up((uint64_t)voronoi->height, (uint64_t)side);
}

/* Returns the bytes of scratch memory, which starts with a count for each level. */
static uint64_t plan_levels(struct voronoi_params *voronoi)
{
    int side = VORONOI_LAST_SIDE;
    while (tiles_of(voronoi, side) > MAX_FIRST_TILES)
        side *= 4;
    uint64_t bytes = VORONOI_MAX_LEVELS * sizeof(uint64_t);
    for (; side >= VORONOI_LAST_SIDE; side /= 4) {
        struct voronoi_level *level = &voronoi->levels[voronoi->level_count++];
        level->side = side;
        level->room = VORONOI_ROOM(voronoi->sites, tiles_of(voronoi, side));
        level->lists = bytes;
        level->indices = bytes + tiles_of(voronoi, side) * sizeof(struct site_list);
        bytes = level->indices + level->room * sizeof(int32_t);
    }
    return bytes;
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct voronoi_params *voronoi = parsed;
    const struct shape *sites = &inputs[0];
    if (sites->ndim != 2 || sites->dims[1] != 2 || sites->dims[0] < 1 ||
        sites->dims[0] > VORONOI_MAX_SITES)
        return FAIL_INPUT(err, "sites",
                          "'sites' has shape %s; it must be n x 2, a column and a row for each "
                          "of 1 to %d sites",
                          shape_format(sites).text, VORONOI_MAX_SITES);
    voronoi->sites = (int)sites->dims[0];
    layout->outputs[0] =
        (struct shape){DTYPE_INT32, 2, {(uint64_t)voronoi->height, (uint64_t)voronoi->width}};
    layout->split = SPLIT_ROWS;
    layout->inputs[0].whole = true;
    layout->inputs[0].dtype = DTYPE_FLOAT64;
    layout->scratch_bytes = plan_levels(voronoi);
    layout->flops_per_unit = NAN;
    return WQ_OK;
}

const struct op voronoi_op = {
    .name = "voronoi",
    .summary = "For each pixel, the index of the nearest site; the lowest one on a tie.",
    .example = "{\"op\": \"voronoi\", \"params\": {\"width\": 8, \"height\": 5}, "
               "\"inputs\": {\"sites\": [[1, 1], [6, 0], [4, 4]]}}",
    .inputs = {"sites"},
    .params = params,
    .params_size = sizeof(struct voronoi_params),
    .lay_out = lay_out,
};

#include "kernels/ops/jacobi/jacobi.h"

#include <float.h>

#include "kernels/image.h"
#include "kernels/ops.h"

extern const struct op jacobi_op;

static const struct param params[] = {
    {.name = "iterations",
     .type = PARAM_INT,
     .min = 0,
     .max = 1e12,
     .fallback = "100",
     .offset = offsetof(struct jacobi_params, iterations),
     .help = "The most to make."},
    {.name = "tolerance",
     .type = PARAM_REAL,
     .min = 0,
     .max = DBL_MAX,
     .fallback = "0",
     .offset = offsetof(struct jacobi_params, tolerance),
     .help = "If positive, it stops once no cell moves by more."},
    {0},
};

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    const struct shape *grid = &inputs[0];
    if (grid->ndim != 2)
        return FAIL_INPUT(err, "grid", "jacobi takes height x width, but 'grid' has shape %s",
                          shape_format(grid).text);
    if (grid->dtype != DTYPE_FLOAT32 && grid->dtype != DTYPE_FLOAT64)
        return FAIL_INPUT(err, "grid", "jacobi takes float32 or float64, not %s; add a cast step",
                          dtype_names[grid->dtype]);
    struct image image;
    TRY(image_from_input(&jacobi_op, inputs, 2, &image, err));
    struct carver carver = {0};
    jacobi_carve(&carver, layout->members > 1 ? grid->dims[1] * dtype_size(grid->dtype) : 0);
    layout->scratch_bytes = carver.bytes;
    layout->outputs[0] = *grid;
    layout->split = SPLIT_ROWS;
    layout->solves = layout->wants_spare = true;
    layout->most_iterations = (double)((struct jacobi_params *)parsed)->iterations / JACOBI_DEPTH;
    return WQ_OK;
}

const struct op jacobi_op = {
    .name = "jacobi",
    .summary = "Again and again, each inner cell becomes the mean of its four neighbours.",
    .example = "{\"op\": \"jacobi\", \"params\": {\"tolerance\": 1e-6}, \"inputs\": {\"grid\": "
               "[[1, 1, 1, 1], [0, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]]}}",
    .inputs = {"grid"},
    .params = params,
    .params_size = sizeof(struct jacobi_params),
    .lay_out = lay_out,
};

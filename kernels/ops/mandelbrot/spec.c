#include "kernels/ops/mandelbrot/mandelbrot.h"

#include <math.h>

static const char *const precisions[] = {
    [MANDELBROT_FLOAT32] = "float32", [MANDELBROT_FLOAT64] = "float64", NULL};

static const struct param params[] = {
    IMAGE_SIDE_PARAM(struct mandelbrot_params, width),
    IMAGE_SIDE_PARAM(struct mandelbrot_params, height),
    {.name = "center",
     .type = PARAM_REALS,
     .count = 2,
     .min = -1e9,
     .max = 1e9,
     .fallback = "[-0.5, 0]",
     .offset = offsetof(struct mandelbrot_params, center),
     .help = "The real and the imaginary part of the view's middle."},
    {.name = "span",
     .type = PARAM_REAL,
     .min = 1e-300,
     .max = 1e9,
     .fallback = "3",
     .offset = offsetof(struct mandelbrot_params, span),
     .help = "The view's width. Pixels are square."},
    {.name = "iterations",
     .type = PARAM_INT,
     .min = 1,
     .max = 1e8,
     .fallback = "256",
     .offset = offsetof(struct mandelbrot_params, iterations),
     .help = "The count of a point that does not escape."},
    {.name = "precision",
     .type = PARAM_CHOICE,
     .choices = precisions,
     .fallback = "\"float32\"",
     .offset = offsetof(struct mandelbrot_params, precision),
     .help = "Pixels finer than about 1e-7 need float64."},
    {0},
};

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    (void)inputs, (void)err;
    struct mandelbrot_params *view = parsed;
    view->pixel = view->span / (double)view->width;
    layout->outputs[0] =
        (struct shape){DTYPE_INT32, 2, {(uint64_t)view->height, (uint64_t)view->width}};
    layout->split = SPLIT_ROWS;
    layout->flops_per_unit = NAN; /* They depend on the view. */
    return WQ_OK;
}

const struct op mandelbrot_op = {
    .name = "mandelbrot",
    .summary = "For each pixel, the first n at which z = z^2 + c has left the circle of radius 2.",
    .example = "{\"op\": \"mandelbrot\", \"params\": {\"width\": 12, \"height\": 8}}",
    .params = params,
    .params_size = sizeof(struct mandelbrot_params),
    .lay_out = lay_out,
};

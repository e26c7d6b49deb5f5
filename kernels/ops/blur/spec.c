#include "kernels/ops/blur/blur.h"

#include <math.h>

/* SciPy cuts a Gaussian off at this many deviations. */
#define DEVIATIONS 4.0

extern const struct op blur_op;

static const struct param params[] = {
    {.name = "radius",
     .type = PARAM_INT,
     .optional = true,
     .min = 1,
     .max = BLUR_MAX_RADIUS,
     .offset = offsetof(struct blur_params, radius),
     .help = "A box blur: pixels on each side of the centre. It is 1 unless sigma is given."},
    {.name = "sigma",
     .type = PARAM_REAL,
     .optional = true,
     .min = 1e-3,
     .max = BLUR_MAX_RADIUS / DEVIATIONS,
     .offset = offsetof(struct blur_params, sigma),
     .help = "A Gaussian blur instead: its standard deviation, in pixels."},
    {0},
};

static void set_weights(struct blur_params *blur)
{
    double *weights = blur->weights;
    double sum = 1;
    weights[0] = 1;
    for (int i = 1; i <= blur->radius; i++) {
        weights[i] = blur->gaussian ? exp(-0.5 * i * i / (blur->sigma * blur->sigma)) : 1;
        sum += 2 * weights[i];
    }
    for (int i = 0; i <= blur->radius; i++)
        weights[i] /= blur->gaussian ? sum : exp2(ceil(log2(sum)));
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct blur_params *blur = parsed;
    blur->gaussian = blur->sigma > 0;
    if (blur->gaussian && blur->radius > 0)
        return FAIL_PARAM(err, "sigma",
                          "blur takes 'radius' for a box or 'sigma' for a Gaussian, not both");
    if (blur->radius == 0)
        blur->radius = blur->gaussian ? lround(DEVIATIONS * blur->sigma) : 1;
    set_weights(blur);
    TRY(image_from_input(&blur_op, inputs, 1, &blur->image, err));
    image_lay_out_filter(&inputs[0], (int)blur->radius, layout);
    int passes = blur->image.pitch == 1 ? 1 : 2;
    layout->flops_per_unit = 2.0 * passes * (double)(2 * blur->radius + 1) * blur->image.pitch;
    return WQ_OK;
}

const struct op blur_op = {
    .name = "blur",
    .summary = "The mean of each pixel's neighbours, or a Gaussian blur, for each channel.",
    .example = "{\"op\": \"blur\", \"inputs\": {\"image\": [[0, 0, 0], [0, 36, 0], [0, 0, 0]]}}",
    .inputs = {"image"},
    .params = params,
    .params_size = sizeof(struct blur_params),
    .lay_out = lay_out,
};

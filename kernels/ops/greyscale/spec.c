#include "kernels/ops/greyscale/greyscale.h"

extern const struct op greyscale_op;

static const struct param params[] = {
    {.name = "weights",
     .type = PARAM_REALS,
     .count = 3,
     .min = -1e30,
     .max = 1e30,
     .fallback = "[0.2126, 0.7152, 0.0722]",
     .offset = offsetof(struct greyscale_params, weights),
     .help = "Of red, green and blue."},
    {0},
};

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct image *image = &((struct greyscale_params *)parsed)->image;
    TRY(image_from_input(&greyscale_op, inputs, 2, image, err));
    if (image->channels > 4)
        return FAIL_INPUT(err, "image",
                          "greyscale takes grey or RGB, with or without alpha, but 'image' has "
                          "shape %s, so %d channels",
                          shape_format(&inputs[0]).text, image->channels);
    layout->outputs[0] = (struct shape){inputs[0].dtype, 2, {inputs[0].dims[0], inputs[0].dims[1]}};
    layout->split = SPLIT_ROWS;
    layout->flops_per_unit = image->channels >= 3 ? 5.0 * image->width : 0;
    return WQ_OK;
}

const struct op greyscale_op = {
    .name = "greyscale",
    .summary = "A weighted sum of each pixel's colours. Alpha is dropped, and grey passes through.",
    .example = "{\"op\": \"greyscale\", \"inputs\": {\"image\": [[[255, 0, 0], [0, 255, 0]]]}}",
    .inputs = {"image"},
    .params = params,
    .params_size = sizeof(struct greyscale_params),
    .lay_out = lay_out,
};

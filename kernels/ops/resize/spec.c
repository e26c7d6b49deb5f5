#include "kernels/ops/resize/resize.h"

#include <math.h>

extern const struct op resize_op;

static const struct param params[] = {
    IMAGE_SIDE_PARAM(struct resize_params, width),
    IMAGE_SIDE_PARAM(struct resize_params, height),
    {0},
};

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct resize_params *resize = parsed;
    const struct image *image = &resize->image;
    TRY(image_from_input(&resize_op, inputs, 2, &resize->image, err));
    if (shape_elements(&inputs[0]) == 0)
        return FAIL_INPUT(err, "image", "an empty image cannot be resized: 'image' has shape %s",
                          shape_format(&inputs[0]).text);
    layout->outputs[0] = inputs[0];
    layout->outputs[0].dims[0] = (uint64_t)resize->height;
    layout->outputs[0].dims[1] = (uint64_t)resize->width;
    layout->split = SPLIT_ROWS;
    layout->inputs[0].whole = true;

    /* Shrinking by more than half passes rows and columns over. */
    double rows = fmin((double)image->height / (double)resize->height, 2);
    double columns = fmin(image->width, 2 * (double)resize->width);
    layout->inputs[0].bytes_per_unit =
        rows * columns * image->channels * (double)dtype_size(inputs[0].dtype);
    layout->flops_per_unit = 9.0 * (double)resize->width * image->channels;
    return WQ_OK;
}

const struct op resize_op = {
    .name = "resize",
    .summary = "Bilinear interpolation between pixel centres, with the edges clamped.",
    .example = "{\"op\": \"resize\", \"params\": {\"width\": 4, \"height\": 3}, "
               "\"inputs\": {\"image\": [[0, 8], [16, 24]]}}",
    .inputs = {"image"},
    .params = params,
    .params_size = sizeof(struct resize_params),
    .lay_out = lay_out,
};

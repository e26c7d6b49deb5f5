#include "kernels/ops/convolve/convolve.h"

extern const struct op convolve_op;

static const char *const borders[] = {
    [BORDER_ZERO] = "zero", [BORDER_NEAREST] = "nearest", [BORDER_REFLECT] = "reflect", NULL};

static const struct param params[] = {
    {.name = "border",
     .type = PARAM_CHOICE,
     .choices = borders,
     .fallback = "\"zero\"",
     .offset = offsetof(struct convolve_params, border),
     .help = "What lies beyond the edges."},
    {.name = "flip",
     .type = PARAM_BOOL,
     .fallback = "true",
     .offset = offsetof(struct convolve_params, flip),
     .help = "False lays the mask on the image as it stands, which is correlation."},
    {0},
};

static enum status check_mask(const struct shape *image, const struct shape *mask,
                              struct error *err)
{
    if (image->ndim == 1 && mask->ndim != 1)
        return FAIL_INPUT(err, "mask", "a vector's mask is a vector, but 'mask' has shape %s",
                          shape_format(mask).text);
    if (image->ndim > 1 && mask->ndim != 2)
        return FAIL_INPUT(err, "mask",
                          "an image's mask is a matrix, but 'mask' has shape %s; [[1, 2, 1]] "
                          "works along the rows, and [[1], [2], [1]] down the columns",
                          shape_format(mask).text);
    for (int d = 0; d < mask->ndim; d++)
        if (mask->dims[d] % 2 == 0 || mask->dims[d] > MASK_MAX_SIDE)
            return FAIL_INPUT(err, "mask",
                              "'mask' has shape %s; each extent must be odd, and at most %d",
                              shape_format(mask).text, MASK_MAX_SIDE);
    return WQ_OK;
}

static enum status lay_out(void *parsed, const struct shape *inputs, struct op_layout *layout,
                           struct error *err)
{
    struct convolve_params *convolve = parsed;
    TRY(image_from_input(&convolve_op, inputs, 1, &convolve->image, err));
    TRY(check_mask(&inputs[0], &inputs[1], err));
    convolve->rows = (int)shape_rows(&inputs[1]);
    convolve->columns = (int)shape_row_elements(&inputs[1]);
    image_lay_out_filter(&inputs[0], convolve->rows / 2, layout);
    layout->inputs[1].whole = true;
    layout->inputs[1].dtype = DTYPE_FLOAT64;
    layout->scratch_bytes = (size_t)convolve->columns * MASK_STRIDE * sizeof(double);
    layout->flops_per_unit = 2.0 * convolve->rows * convolve->columns * convolve->image.pitch;
    return WQ_OK;
}

const struct op convolve_op = {
    .name = "convolve",
    .summary = "Convolves a vector, or each channel of an image, with a mask, as SciPy does.",
    .example = "{\"op\": \"convolve\", \"inputs\": {\"image\": [[1, 2, 3], [4, 5, 6]], "
               "\"mask\": [[1, 0, -1]]}}",
    .inputs = {"image", "mask"},
    .params = params,
    .params_size = sizeof(struct convolve_params),
    .lay_out = lay_out,
};

#include "kernels/image.h"

#include <inttypes.h>

#include "kernels/ops.h"

enum status image_from_input(const struct op *op, const struct shape *inputs, int least_ndim,
                             struct image *image, struct error *err)
{
    const struct shape *shape = &inputs[0];
    const char *name = op->inputs[0];
    if (shape->ndim < least_ndim || shape->ndim > 3)
        return FAIL_INPUT(err, name,
                          "%s takes %sheight x width, or height x width x channels, but '%s' has "
                          "shape %s",
                          op->name, least_ndim == 1 ? "a vector, " : "", name,
                          shape_format(shape).text);
    uint64_t width = shape->ndim > 1 ? shape->dims[1] : 1;
    uint64_t channels = shape->ndim > 2 ? shape->dims[2] : 1;
    if (channels < 1 || channels > IMAGE_MAX_CHANNELS)
        return FAIL_INPUT(err, name,
                          "'%s' has shape %s, so %" PRIu64 " channels; it may have from 1 to %d",
                          name, shape_format(shape).text, channels, IMAGE_MAX_CHANNELS);
    if (width > IMAGE_MAX_PITCH / channels)
        return FAIL_INPUT(err, name, "'%s' has shape %s; a row may have at most %d elements", name,
                          shape_format(shape).text, IMAGE_MAX_PITCH);
    *image =
        (struct image){(int64_t)shape->dims[0], (int)width, (int)channels, (int)(width * channels)};
    return op_check_numeric(op, inputs, err);
}

void image_lay_out_filter(const struct shape *image, int reach, struct op_layout *layout)
{
    layout->outputs[0] = *image;
    layout->split = SPLIT_ROWS;
    layout->inputs[0].at_once = true;
    layout->inputs[0].bytes_per_unit =
        (double)(shape_row_elements(image) * dtype_size(image->dtype));
    layout->filter = true;
    layout->reach = (uint64_t)reach;
}

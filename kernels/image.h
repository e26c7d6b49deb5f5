/* What the image ops share: an array seen as rows of pixels, and what lies beyond its edges. */
#ifndef WARPQ_KERNELS_IMAGE_H
#define WARPQ_KERNELS_IMAGE_H

#include "kernels/kernel.h"

/* Within these, kernels can place an element in its row with 32 bits. */
#define IMAGE_MAX_CHANNELS 1024
#define IMAGE_MAX_PITCH (1 << 30)

/* Of an image whose extents are parameters. */
#define IMAGE_MAX_SIDE (1 << 20)

/* A vector is one pixel wide. */
struct image {
    int64_t height;
    int width, channels;
    int pitch; /* Elements in a row. */
};

enum border { BORDER_ZERO, BORDER_NEAREST, BORDER_REFLECT };

/* Which of `count` places stands in for `place`, which may lie outside them; -1 for a zero. */
BOTH_BACK_ENDS int64_t border_place(enum border border, int64_t place, int64_t count)
{
    if (place >= 0 && place < count)
        return place;
    if (border == BORDER_ZERO)
        return -1;
    if (border == BORDER_NEAREST)
        return place < 0 ? 0 : count - 1;
    while (place < 0 || place >= count)
        place = place < 0 ? -1 - place : 2 * count - 1 - place;
    return place;
}

/* The same for an element of a row, which keeps its channel. */
BOTH_BACK_ENDS int border_element(enum border border, struct image image, int element)
{
    if (element >= 0 && element < image.pitch)
        return element;
    int channel = (element % image.channels + image.channels) % image.channels;
    int64_t pixel = border_place(border, (element - channel) / image.channels, image.width);
    return pixel < 0 ? -1 : (int)pixel * image.channels + channel;
}

/* For `lay_out`: takes the first input as an image of numbers, or a vector if `least_ndim` is 1. */
enum status image_from_input(const struct op *op, const struct shape *inputs, int least_ndim,
                             struct image *image, struct error *err);

/* For `lay_out`: the output is like the image, and each row follows from those within `reach`. */
void image_lay_out_filter(const struct shape *image, int reach, struct op_layout *layout);

/* A row of a parameter table. */
#define IMAGE_SIDE_PARAM(type_of_params, side)                                                     \
    {                                                                                              \
        .name = #side, .type = PARAM_INT, .min = 1, .max = IMAGE_MAX_SIDE,                         \
        .offset = offsetof(type_of_params, side), .help = "Of the result, in pixels."              \
    }

#endif

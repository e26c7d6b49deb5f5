#include "server/formats/upright.h"

#include <stdlib.h>

#include "proto/base.h"

/* Whether the stored rows, and the pixels within each, are shown last first. */
static const struct {
    bool rows, pixels;
} reversed[9] = {[2] = {false, true}, [3] = {true, true}, [4] = {true, false},
                 [6] = {true, false}, [7] = {true, true}, [8] = {false, true}};

bool upright_swaps_axes(const struct upright *image)
{
    return image->orientation >= 5;
}

static void copy_pixels(unsigned char *to, const unsigned char *from, uint64_t count,
                        uint64_t stride, bool backwards, uint64_t pixel_bytes)
{
    for (uint64_t i = 0; i < count; i++) {
        const unsigned char *pixel = from + (backwards ? count - 1 - i : i) * stride;
        for (uint64_t c = 0; c < pixel_bytes; c++)
            *to++ = pixel[c];
    }
}

static enum status write_rows(const struct upright *image, const unsigned char *band,
                              struct range rows, unsigned char *line, struct sink *sink,
                              struct error *err)
{
    uint64_t row_bytes = image->width * image->pixel_bytes;
    for (uint64_t i = 0; i < rows.count; i++) {
        uint64_t y = rows.first + i;
        y = reversed[image->orientation].rows ? image->height - 1 - y : y;
        copy_pixels(line, band + i * row_bytes, image->width, image->pixel_bytes,
                    reversed[image->orientation].pixels, image->pixel_bytes);
        TRY(sink_write(sink, line, row_bytes, y * row_bytes, err));
    }
    return WQ_OK;
}

/* Each of the band's columns is a part of one row of the picture. */
static enum status write_columns(const struct upright *image, const unsigned char *band,
                                 struct range rows, unsigned char *line, struct sink *sink,
                                 struct error *err)
{
    uint64_t size = image->pixel_bytes;
    bool backwards = reversed[image->orientation].rows;
    uint64_t x = backwards ? image->height - rows.first - rows.count : rows.first;
    for (uint64_t i = 0; i < image->width; i++) {
        uint64_t y = reversed[image->orientation].pixels ? image->width - 1 - i : i;
        copy_pixels(line, band + i * size, rows.count, image->width * size, backwards, size);
        TRY(sink_write(sink, line, rows.count * size, (y * image->height + x) * size, err));
    }
    return WQ_OK;
}

enum status upright_write(const struct upright *image, const unsigned char *band, struct range rows,
                          struct sink *sink, struct error *err)
{
    uint64_t row_bytes = image->width * image->pixel_bytes;
    if (image->orientation == 1)
        return sink_write(sink, band, rows.count * row_bytes, rows.first * row_bytes, err);
    unsigned char *line = alloc_zeroed(max_u64(image->width, rows.count), image->pixel_bytes);
    enum status status = (upright_swaps_axes(image) ? write_columns : write_rows)(image, band, rows,
                                                                                  line, sink, err);
    free(line);
    return status;
}

/* An image as PNG. Its units are its elements, twice over if the colour map must first see them.
 * libpng is given only what passed `png_check`, and writes to memory. It can then fail only for
 * want of memory, and aborts as our own allocators do. */
#include <math.h>
#include <png.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/element.h"
#include "server/formats/colour_map.h"
#include "server/formats/export.h"
#include "server/formats/export_memory.h"

/* Beyond this libpng, which most viewers use, refuses a file unless told otherwise. */
enum { MAX_SIDE = 1000000 };

/* On a 2-megapixel photograph, zlib's default of 6 took twice as long and came out no smaller. */
enum { DEFLATE_LEVEL = 3 };

enum painting { AS_STORED, ZERO_TO_ONE, COLOUR_MAPPED };

struct picture {
    png_structp png;
    png_infop info;
    enum painting painting;
    struct colour_map map;
    char *values; /* Of one row. */
    uint8_t *row;
    uint64_t rows_done; /* In both passes together. */
};

static uint64_t channels_of(const struct shape *shape)
{
    return shape->ndim == 3 ? shape->dims[2] : 1;
}

static enum painting painting_of(const struct shape *shape)
{
    if (shape->dtype == DTYPE_UINT8 || shape->dtype == DTYPE_UINT16)
        return AS_STORED;
    if (shape->dtype == DTYPE_BOOL ||
        (dtype_kind(shape->dtype) == KIND_FLOAT && channels_of(shape) > 1))
        return ZERO_TO_ONE;
    return COLOUR_MAPPED;
}

static enum status png_check(const struct shape *shape, struct error *err)
{
    if (shape->ndim < 2 || shape->ndim > 3 || channels_of(shape) > 4)
        return FAIL(err, WQ_INVALID,
                    "png holds height x width, or height x width x 1 to 4 channels, and this "
                    "array has shape %s; ask for npy or json",
                    shape_format(shape).text);
    if (shape_elements(shape) == 0 || max_u64(shape->dims[0], shape->dims[1]) > MAX_SIDE)
        return FAIL(err, WQ_INVALID,
                    "png holds 1 to %d pixels a side, and this array has shape %s; "
                    "ask for npy or json",
                    MAX_SIDE, shape_format(shape).text);
    if (painting_of(shape) == COLOUR_MAPPED && channels_of(shape) > 1)
        return FAIL(err, WQ_INVALID,
                    "png holds several channels as uint8, uint16 or floats from 0 to 1, and this "
                    "array is %s of shape %s; cast it first",
                    dtype_names[shape->dtype], shape_format(shape).text);
    return WQ_OK;
}

static uint64_t png_units(const struct export_run *run)
{
    const struct shape *shape = &run->array.shape;
    return shape_elements(shape) * (painting_of(shape) == COLOUR_MAPPED ? 2 : 1);
}

/* A row of values, one of pixels, and libpng's four for trying its filters. */
static uint64_t picture_bytes(const struct open_array *array, uint64_t top)
{
    (void)top;
    return shape_row_elements(&array->shape) * (dtype_size(array->shape.dtype) + (uint64_t)5 * 3);
}

static void write_header(struct picture *picture, const struct shape *shape, FILE *out)
{
    static const int colour_types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                       PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    uint64_t channels = picture->painting == COLOUR_MAPPED ? 3 : channels_of(shape);
    png_init_io(picture->png, out);
    png_set_compression_level(picture->png, DEFLATE_LEVEL);
    png_set_IHDR(picture->png, picture->info, (png_uint_32)shape->dims[1],
                 (png_uint_32)shape->dims[0], shape->dtype == DTYPE_UINT16 ? 16 : 8,
                 colour_types[channels - 1], PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT,
                 PNG_FILTER_TYPE_DEFAULT);
    png_write_info(picture->png, picture->info);
    png_set_swap(picture->png); /* PNG's 16 bits are big-endian. */
}

static struct picture *picture_new(const struct shape *shape, FILE *out)
{
    struct picture *picture = NEW(struct picture);
    picture->png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    picture->info = png_create_info_struct(picture->png);
    if (!picture->info)
        abort();
    picture->painting = painting_of(shape);
    colour_map_start(&picture->map, shape);
    write_header(picture, shape, out);
    picture->values = alloc_zeroed(shape_row_elements(shape), dtype_size(shape->dtype));
    picture->row = alloc_zeroed(1, png_get_rowbytes(picture->png, picture->info));
    return picture;
}

static void picture_free(void *state)
{
    struct picture *picture = state;
    png_destroy_write_struct(&picture->png, &picture->info);
    free(picture->values);
    free(picture->row);
    free(picture);
}

static void paint_zero_to_one(enum dtype dtype, const void *values, size_t count, uint8_t *to)
{
    for (size_t i = 0; i < count; i++) {
        double value = element_load_real(dtype, values, i);
        to[i] = (uint8_t)(value >= 1 ? UINT8_MAX : value > 0 ? lrint(value * UINT8_MAX) : 0);
    }
}

static void write_row(struct picture *picture, enum dtype dtype, size_t count)
{
    if (picture->painting == COLOUR_MAPPED)
        colour_map_paint(&picture->map, dtype, picture->values, count, picture->row);
    else if (picture->painting == ZERO_TO_ONE)
        paint_zero_to_one(dtype, picture->values, count, picture->row);
    else
        memcpy(picture->row, picture->values, count * dtype_size(dtype));
    png_write_row(picture->png, picture->row);
}

static enum status take_row(struct picture *picture, const struct open_array *array,
                            struct error *err)
{
    uint64_t height = array->shape.dims[0];
    uint64_t count = shape_row_elements(&array->shape);
    uint64_t y = picture->rows_done % height;
    bool surveying = picture->painting == COLOUR_MAPPED && picture->rows_done < height;
    TRY(open_array_read(array, (struct range){y * count, count}, picture->values, err));
    picture->rows_done++;
    if (surveying) {
        colour_map_survey(&picture->map, array->shape.dtype, picture->values, count);
        if (y + 1 == height)
            colour_map_settle(&picture->map);
    } else {
        write_row(picture, array->shape.dtype, count);
        if (y + 1 == height)
            png_write_end(picture->png, NULL);
    }
    return WQ_OK;
}

/* Takes the rows that end among `units`. */
static enum status png_print(struct export_run *run, struct range units, struct error *err)
{
    if (!run->state)
        run->state = picture_new(&run->array.shape, run->out);
    struct picture *picture = run->state;
    TRY(export_memory_hold(&run->held_bytes, picture_bytes(&run->array, 0), err));
    uint64_t rows = range_end(units) / shape_row_elements(&run->array.shape);
    while (picture->rows_done < rows)
        TRY(take_row(picture, &run->array, err));
    return WQ_OK;
}

const struct export_format export_png = {
    .name = "png",
    .media_type = "image/png",
    .piece_units = KIB(256),
    .count_units = png_units,
    .print = png_print,
    .check = png_check,
    .state_bytes = picture_bytes,
    .free_state = picture_free,
};

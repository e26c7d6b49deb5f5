/* Reads a PNG a band of rows at a time. Each pass of an interlaced one reads the band back from the
 * sink and adds its own pixels, so the image is never in memory whole. */
#include <png.h>
#include <stdlib.h>

#include "server/formats/image.h"
#include "server/formats/warnings.h"

struct decoder {
    struct reading *reading;
    struct error *err;
    png_structp png;
    png_infop info;
    unsigned char *band;
    bool has_warned;
};

static void on_error(png_structp png, const char *message)
{
    struct decoder *decoder = png_get_error_ptr(png);
    error_set(decoder->err, WQ_INVALID, "the PNG file is damaged: %s", message);
    png_longjmp(png, 1);
}

/* libpng warns of what it can pass over. A file may hold any number of such chunks. */
static void on_warning(png_structp png, const char *message)
{
    struct decoder *decoder = png_get_error_ptr(png);
    if (!decoder->has_warned)
        warning_add(decoder->reading->warnings, "a part of the PNG file was left out: %s", message);
    decoder->has_warned = true;
}

static void on_read(png_structp png, unsigned char *to, size_t size)
{
    struct decoder *decoder = png_get_io_ptr(png);
    size_t got = 0;
    if (source_read(&decoder->reading->source, to, size, &got, decoder->err) != WQ_OK)
        png_longjmp(png, 1);
    if (got < size) {
        error_set(decoder->err, WQ_INVALID, "the PNG file is cut off");
        png_longjmp(png, 1);
    }
}

static void read_header(struct decoder *decoder)
{
    png_structp png = decoder->png;
    png_set_read_fn(png, decoder, on_read);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* Ours have the clearer message. */
    png_set_crc_action(png, PNG_CRC_ERROR_QUIT, PNG_CRC_ERROR_QUIT);
    /* Text, gamma and colour profiles are not even unpacked. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep) "acTL", 1);
    png_set_chunk_cache_max(png, 4);
    png_read_info(png, decoder->info);

    png_unknown_chunkp animation = NULL;
    if (png_get_unknown_chunks(png, decoder->info, &animation) > 0)
        warning_add(decoder->reading->warnings, "the PNG is animated, and this is its first image");
}

static enum status choose_shape(struct decoder *decoder)
{
    png_structp png = decoder->png;
    png_infop info = decoder->info;
    int depth = png_get_bit_depth(png, info);
    uint64_t channels = png_get_channels(png, info);
    bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
    if (has_palette) {
        png_set_palette_to_rgb(png);
        channels = png_get_valid(png, info, PNG_INFO_tRNS) ? 4 : 3;
    }
    png_set_packing(png);
    png_set_swap(png);
    TRY(image_promise(&decoder->reading->sink, png_get_image_height(png, info),
                      png_get_image_width(png, info), channels,
                      depth == 16 ? DTYPE_UINT16 : DTYPE_UINT8, decoder->err));
    if (!has_palette)
        image_note_white(decoder->reading, ((uint64_t)1 << depth) - 1);
    return WQ_OK;
}

static enum status read_pass(struct decoder *decoder, bool is_first)
{
    struct sink *sink = &decoder->reading->sink;
    uint64_t height = sink->shape.dims[0];
    size_t row_bytes = png_get_rowbytes(decoder->png, decoder->info);
    uint64_t band_rows = divide_up(IMAGE_BAND_BYTES, row_bytes);
    if (is_first)
        decoder->band = alloc_zeroed(min_u64(band_rows, height), row_bytes);
    for (uint64_t top = 0; top < height; top += band_rows) {
        uint64_t rows = min_u64(band_rows, height - top);
        if (!is_first)
            TRY(sink_read(sink, decoder->band, rows * row_bytes, top * row_bytes, decoder->err));
        for (uint64_t row = 0; row < rows; row++)
            png_read_row(decoder->png, decoder->band + row * row_bytes, NULL);
        TRY(sink_write(sink, decoder->band, rows * row_bytes, top * row_bytes, decoder->err));
    }
    return WQ_OK;
}

static enum status decode(struct decoder *decoder)
{
    read_header(decoder);
    TRY(choose_shape(decoder));
    int passes = png_set_interlace_handling(decoder->png);
    png_read_update_info(decoder->png, decoder->info);
    /* From here on, such an error means that the pixels do not match their checksum or their size.
     */
    png_set_benign_errors(decoder->png, 0);
    for (int pass = 0; pass < passes; pass++)
        TRY(read_pass(decoder, pass == 0));
    png_set_benign_errors(decoder->png, 1);
    png_read_end(decoder->png, NULL);
    return WQ_OK;
}

static enum status decode_or_catch(struct decoder *decoder)
{
    if (setjmp(png_jmpbuf(decoder->png)))
        return error_status(decoder->err);
    return decode(decoder);
}

enum status image_read_png(struct reading *reading, struct error *err)
{
    struct decoder decoder = {.reading = reading, .err = err};
    decoder.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &decoder, on_error, on_warning);
    decoder.info = png_create_info_struct(decoder.png);
    enum status status =
        decoder.info ? decode_or_catch(&decoder) : FAIL(err, WQ_INTERNAL, "libpng did not start");
    png_destroy_read_struct(&decoder.png, &decoder.info, NULL);
    free(decoder.band);
    return status;
}

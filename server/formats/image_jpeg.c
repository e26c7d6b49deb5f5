/* Reads a JPEG a band of rows at a time. libjpeg would make up the pixels that a damaged file
 * lacks, and only warn; here that is an error. */
#include <inttypes.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>
#include <libexif/exif-data.h>

#include "server/formats/image.h"
#include "server/formats/tuned.h"
#include "server/formats/upright.h"
#include "server/formats/warnings.h"

/* A sideways image costs a write for each column of each band, so its bands are tall. */
#define SIDEWAYS_BAND_BYTES TUNED(MIB(32), 64)

/* A file with several scans, such as a progressive one, is in memory whole until the last. */
#define MAX_COEFFICIENT_BYTES MIB(1024)
#define LARGE_COEFFICIENT_BYTES MIB(128)
static pthread_mutex_t large_file_turn = PTHREAD_MUTEX_INITIALIZER;

/* Encoders write about 10. Each can cost a pass over the image for a few bytes of the file. */
enum { MAX_SCANS = 100 };

/* Some cameras pad a scan with a few bytes. More are left over when the decoder has lost its way.
 */
enum { MAX_STRAY_BYTES = 16 };

struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_source_mgr input;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    struct reading *reading;
    struct error *err;
    int orientation; /* 0 until it is found. */
    bool has_turn, has_stray_bytes;
    unsigned char *band;
    unsigned char buffer[KIB(64)]; /* Of the input. */
    unsigned char segment[KIB(64)];
};

static _Noreturn void escape(struct decoder *decoder)
{
    longjmp(decoder->escape, 1);
}

static void on_error(j_common_ptr jpeg)
{
    struct decoder *decoder = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    error_set(decoder->err, jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? WQ_TOO_LARGE : WQ_INVALID,
              "the JPEG file cannot be read: %s", message);
    escape(decoder);
}

static void on_message(j_common_ptr jpeg, int level)
{
    struct decoder *decoder = jpeg->client_data;
    int code = jpeg->err->msg_code;
    /* A trace, a field that decoding does not use, or a gap between the parts of the header. */
    if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_NOT_SEQUENTIAL ||
        (code == JWRN_EXTRANEOUS_DATA && decoder->jpeg.input_scan_number == 0))
        return;
    if (code != JWRN_EXTRANEOUS_DATA || (unsigned)jpeg->err->msg_parm.i[0] > MAX_STRAY_BYTES)
        on_error(jpeg);
    decoder->has_stray_bytes = true;
}

static void on_progress(j_common_ptr jpeg)
{
    struct decoder *decoder = jpeg->client_data;
    if (decoder->jpeg.input_scan_number > MAX_SCANS) {
        error_set(decoder->err, WQ_TOO_LARGE, "the JPEG file has more than %d scans", MAX_SCANS);
        escape(decoder);
    }
}

static boolean fill_input(j_decompress_ptr jpeg)
{
    struct decoder *decoder = jpeg->client_data;
    decoder->input.next_input_byte = decoder->buffer;
    if (source_read(&decoder->reading->source, decoder->buffer, sizeof decoder->buffer,
                    &decoder->input.bytes_in_buffer, decoder->err) != WQ_OK)
        escape(decoder);
    if (decoder->input.bytes_in_buffer == 0) {
        error_set(decoder->err, WQ_INVALID, "the JPEG file is cut off");
        escape(decoder);
    }
    return TRUE;
}

/* Into `segment`, which holds the longest that a 16-bit length can give. */
static void take_input(struct decoder *decoder, size_t size)
{
    struct jpeg_source_mgr *input = &decoder->input;
    for (size_t taken = 0; taken < size;) {
        if (input->bytes_in_buffer == 0)
            fill_input(&decoder->jpeg);
        size_t part = min_u64(size - taken, input->bytes_in_buffer);
        memcpy(decoder->segment + taken, input->next_input_byte, part);
        input->next_input_byte += part;
        input->bytes_in_buffer -= part;
        taken += part;
    }
}

static void skip_input(j_decompress_ptr jpeg, long size)
{
    for (; size > 0; size -= UINT16_MAX)
        take_input(jpeg->client_data, min_u64((uint64_t)size, UINT16_MAX));
}

static void leave_input(j_decompress_ptr jpeg)
{
    (void)jpeg;
}

static int find_orientation(const unsigned char *segment, size_t size)
{
    ExifData *exif = exif_data_new();
    if (!exif)
        return 0;
    exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION); /* Or it invents tags. */
    exif_data_load_data(exif, segment, (unsigned)size);
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    uint32_t value = 0;
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
        value = exif_get_short(entry->data, exif_data_get_byte_order(exif));
    else if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= 4)
        value = exif_get_long(entry->data, exif_data_get_byte_order(exif));
    exif_data_unref(exif);
    return value <= 8 ? (int)value : 0;
}

/* Left to save these segments, libjpeg would keep as many as the file has. */
static boolean read_app1(j_decompress_ptr jpeg)
{
    struct decoder *decoder = jpeg->client_data;
    take_input(decoder, 2);
    size_t size = max_u64((size_t)decoder->segment[0] << 8 | decoder->segment[1], 2) - 2;
    take_input(decoder, size);
    if (!decoder->orientation && size > 6 && memcmp(decoder->segment, "Exif\0", 6) == 0)
        decoder->orientation = find_orientation(decoder->segment, size);
    return TRUE;
}

static enum status reserve_coefficients(struct decoder *decoder)
{
    const struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    uint64_t bytes = 0;
    for (int c = 0; c < jpeg->num_components; c++)
        bytes += sizeof(JBLOCK) * jpeg->comp_info[c].width_in_blocks *
                 jpeg->comp_info[c].height_in_blocks;
    if (bytes > MAX_COEFFICIENT_BYTES)
        return FAIL(decoder->err, WQ_TOO_LARGE,
                    "a progressive JPEG of %u x %u pixels takes %" PRIu64
                    " bytes to decode, and the limit is %" PRIu64 "; save it as baseline",
                    jpeg->image_width, jpeg->image_height, bytes, MAX_COEFFICIENT_BYTES);
    decoder->has_turn = bytes > LARGE_COEFFICIENT_BYTES;
    if (decoder->has_turn)
        pthread_mutex_lock(&large_file_turn);
    return WQ_OK;
}

/* Once they are read. libjpeg does not mind an end marker that comes before the last of them. */
static enum status check_scans(struct decoder *decoder)
{
    const struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    for (int c = 0; c < jpeg->num_components; c++) {
        bool is_whole = jpeg->comp_info[c].quant_table != NULL; /* Its first scan sets that. */
        for (int k = 0; jpeg->coef_bits && k < DCTSIZE2; k++)
            is_whole &= jpeg->coef_bits[c][k] == 0;
        if (!is_whole)
            return FAIL(decoder->err, WQ_INVALID,
                        "the JPEG file is cut off: it ends after %d scans, with detail missing",
                        jpeg->input_scan_number);
    }
    return WQ_OK;
}

/* In place. Files hold the inks inverted, as Adobe's programs write them: 255 is none. */
static void inks_to_rgb(unsigned char *pixels, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        unsigned black = pixels[4 * i + 3];
        for (uint64_t c = 0; c < 3; c++)
            pixels[3 * i + c] = (unsigned char)((pixels[4 * i + c] * black + 127) / 255);
    }
}

static enum status read_rows(struct decoder *decoder, const struct upright *image)
{
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    uint64_t row_bytes = image->width * (uint64_t)jpeg->output_components;
    uint64_t band_rows =
        divide_up(upright_swaps_axes(image) ? SIDEWAYS_BAND_BYTES : IMAGE_BAND_BYTES, row_bytes);
    decoder->band = alloc_zeroed(min_u64(band_rows, image->height), row_bytes);
    for (uint64_t top = 0; top < image->height; top += band_rows) {
        struct range rows = {top, min_u64(band_rows, image->height - top)};
        for (uint64_t i = 0; i < rows.count; i++)
            jpeg_read_scanlines(jpeg, &(JSAMPROW){decoder->band + i * row_bytes}, 1);
        if (jpeg->out_color_space == JCS_CMYK)
            inks_to_rgb(decoder->band, rows.count * image->width);
        TRY(upright_write(image, decoder->band, rows, &decoder->reading->sink, decoder->err));
    }
    return WQ_OK;
}

static enum status decode(struct decoder *decoder)
{
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->src = &decoder->input;
    jpeg->progress = &decoder->progress;
    jpeg_set_marker_processor(jpeg, JPEG_APP0 + 1, read_app1);
    jpeg_read_header(jpeg, TRUE);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return FAIL(decoder->err, WQ_INVALID,
                    "the JPEG file has %d components, which is not grey, colour or CMYK",
                    jpeg->num_components);

    struct upright image = {jpeg->image_height, jpeg->image_width,
                            jpeg->out_color_space == JCS_GRAYSCALE ? 1 : 3,
                            decoder->orientation ? decoder->orientation : 1};
    bool swaps = upright_swaps_axes(&image);
    TRY(image_promise(&decoder->reading->sink, swaps ? image.width : image.height,
                      swaps ? image.height : image.width, image.pixel_bytes, DTYPE_UINT8,
                      decoder->err));
    if (jpeg_has_multiple_scans(jpeg))
        TRY(reserve_coefficients(decoder));
    jpeg_start_decompress(jpeg);
    TRY(check_scans(decoder));
    TRY(read_rows(decoder, &image));
    jpeg_finish_decompress(jpeg);
    if (decoder->has_stray_bytes)
        warning_add(decoder->reading->warnings,
                    "a few stray bytes follow the JPEG's pixels; they are "
                    "padding, or a sign of damage");
    return WQ_OK;
}

static enum status decode_or_catch(struct decoder *decoder)
{
    if (setjmp(decoder->escape))
        return error_status(decoder->err);
    return decode(decoder);
}

enum status image_read_jpeg(struct reading *reading, struct error *err)
{
    struct decoder *decoder = NEW(struct decoder);
    decoder->reading = reading;
    decoder->err = err;
    decoder->jpeg.client_data = decoder;
    decoder->jpeg.err = jpeg_std_error(&decoder->errors);
    decoder->errors.error_exit = on_error;
    decoder->errors.emit_message = on_message;
    decoder->progress.progress_monitor = on_progress;
    decoder->input = (struct jpeg_source_mgr){.init_source = leave_input,
                                              .fill_input_buffer = fill_input,
                                              .skip_input_data = skip_input,
                                              .resync_to_restart = jpeg_resync_to_restart,
                                              .term_source = leave_input};
    enum status status = decode_or_catch(decoder);
    jpeg_destroy_decompress(&decoder->jpeg);
    if (decoder->has_turn)
        pthread_mutex_unlock(&large_file_turn);
    free(decoder->band);
    free(decoder);
    return status;
}

/* Reads PGM and PPM, whose samples are bytes or decimal text, a band of rows at a time. */
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/element.h"
#include "server/formats/image.h"
#include "server/formats/warnings.h"

struct decoder {
    struct reading *reading;
    const char *name; /* Of the format. */
    bool is_text;
    bool has_crlf; /* The header's lines end in two bytes. */
    uint64_t white, row_samples, line;
    unsigned char *band;

    size_t at, size;
    struct error failure; /* Of the source. It looks like the end, and is reported in its place. */
    unsigned char buffer[KIB(64)];
};

static int peek(struct decoder *decoder)
{
    if (decoder->at == decoder->size && decoder->failure.status == WQ_OK) {
        decoder->at = 0;
        if (source_read(&decoder->reading->source, decoder->buffer, sizeof decoder->buffer,
                        &decoder->size, &decoder->failure) != WQ_OK)
            decoder->size = 0;
    }
    return decoder->at < decoder->size ? decoder->buffer[decoder->at] : EOF;
}

static int take(struct decoder *decoder)
{
    int byte = peek(decoder);
    decoder->at += byte != EOF;
    decoder->line += byte == '\n';
    return byte;
}

static void skip_comment(struct decoder *decoder)
{
    if (peek(decoder) == '#')
        while (peek(decoder) != '\n' && peek(decoder) != '\r' && peek(decoder) != EOF)
            decoder->at++;
}

static void skip_blanks(struct decoder *decoder)
{
    for (skip_comment(decoder); isspace(peek(decoder)); skip_comment(decoder))
        if (take(decoder) == '\r' && peek(decoder) == '\n')
            decoder->has_crlf = true;
}

static enum status cut_off(const struct decoder *decoder, struct error *err)
{
    return FAIL(err, WQ_INVALID, "the %s file is cut off", decoder->name);
}

static enum status read_number(struct decoder *decoder, const char *what, uint64_t *number,
                               struct error *err)
{
    skip_blanks(decoder);
    if (peek(decoder) == EOF)
        return cut_off(decoder, err);
    for (*number = 0; isdigit(peek(decoder)) && *number <= UINT32_MAX;)
        *number = 10 * *number + (uint64_t)(take(decoder) - '0');
    int next = peek(decoder);
    if (*number > UINT32_MAX || (!isspace(next) && next != '#' && next != EOF))
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64 " of the %s file: %s must be a whole number below 2^32",
                    decoder->line, decoder->name, what);
    return WQ_OK;
}

static enum status read_header(struct decoder *decoder, struct error *err)
{
    while (peek(decoder) != 'P' && peek(decoder) != EOF) /* A byte-order mark. */
        take(decoder);
    take(decoder);
    int kind = take(decoder);
    if (kind == '1' || kind == '4')
        return FAIL(err, WQ_INVALID, "the file is a PBM bitmap; save it as PGM or PNG");
    uint64_t channels = kind == '3' || kind == '6' ? 3 : 1;
    decoder->name = channels == 3 ? "PPM" : "PGM";
    decoder->is_text = kind < '4';

    uint64_t width = 0;
    uint64_t height = 0;
    TRY(read_number(decoder, "the width", &width, err));
    TRY(read_number(decoder, "the height", &height, err));
    TRY(read_number(decoder, "the largest value", &decoder->white, err));
    if (width == 0 || height == 0)
        return FAIL(err, WQ_INVALID, "the %s file has %" PRIu64 " x %" PRIu64 " pixels, so none",
                    decoder->name, width, height);
    if (decoder->white == 0 || decoder->white > UINT16_MAX)
        return FAIL(err, WQ_INVALID,
                    "the %s file gives %" PRIu64 " as its largest value, which must be 1 to 65535",
                    decoder->name, decoder->white);
    /* One blank ends the header. The first sample may look like another. */
    skip_comment(decoder);
    if (take(decoder) == '\r' && decoder->has_crlf && peek(decoder) == '\n')
        take(decoder);
    decoder->row_samples = width * channels;
    return image_promise(&decoder->reading->sink, height, width, channels,
                         decoder->white > UINT8_MAX ? DTYPE_UINT16 : DTYPE_UINT8, err);
}

static enum status too_bright(const struct decoder *decoder, uint64_t sample, uint64_t y,
                              struct error *err)
{
    return FAIL(err, WQ_INVALID,
                "row %" PRIu64 " of the %s image holds %" PRIu64 ", and its header gives %" PRIu64
                " as the largest value",
                y + 1, decoder->name, sample, decoder->white);
}

static enum status read_text_row(struct decoder *decoder, unsigned char *row, uint64_t y,
                                 struct error *err)
{
    for (uint64_t i = 0; i < decoder->row_samples; i++) {
        union scalar sample;
        TRY(read_number(decoder, "a sample", &sample.uint, err));
        if (sample.uint > decoder->white)
            return too_bright(decoder, sample.uint, y, err);
        element_store(decoder->reading->sink.shape.dtype, row, i, sample);
    }
    return WQ_OK;
}

static enum status read_binary_row(struct decoder *decoder, unsigned char *row, uint64_t y,
                                   struct error *err)
{
    bool is_wide = decoder->white > UINT8_MAX;
    size_t count = decoder->row_samples;
    for (size_t size = count << is_wide, taken = 0; taken < size;) {
        if (peek(decoder) == EOF)
            return cut_off(decoder, err);
        size_t part = min_u64(size - taken, decoder->size - decoder->at);
        memcpy(row + taken, decoder->buffer + decoder->at, part);
        decoder->at += part;
        taken += part;
    }
    uint16_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        uint16_t sample = (uint16_t)(is_wide ? row[2 * i] << 8 | row[2 * i + 1] : row[i]);
        largest = sample > largest ? sample : largest;
        if (is_wide)
            memcpy(row + 2 * i, &sample, 2);
    }
    return largest > decoder->white ? too_bright(decoder, largest, y, err) : WQ_OK;
}

/* Samples that are left over mean that the header is wrong, and the rows with it. */
static enum status check_end(struct decoder *decoder, struct error *err)
{
    skip_blanks(decoder);
    if (peek(decoder) == EOF)
        return WQ_OK;
    if (take(decoder) != 'P' || !isdigit(peek(decoder)))
        return FAIL(err, WQ_INVALID,
                    "the %s file holds more than the shape %s that its header promises",
                    decoder->name, shape_format(&decoder->reading->sink.shape).text);
    warning_add(decoder->reading->warnings, "the file holds several images, and this is the first");
    return WQ_OK;
}

static enum status decode(struct decoder *decoder, struct error *err)
{
    struct sink *sink = &decoder->reading->sink;
    TRY(read_header(decoder, err));
    image_note_white(decoder->reading, decoder->white);
    uint64_t height = sink->shape.dims[0];
    size_t row_bytes = decoder->row_samples * dtype_size(sink->shape.dtype);
    uint64_t band_rows = divide_up(IMAGE_BAND_BYTES, row_bytes);
    decoder->band = alloc_zeroed(min_u64(band_rows, height), row_bytes);
    for (uint64_t top = 0; top < height; top += band_rows) {
        uint64_t rows = min_u64(band_rows, height - top);
        for (uint64_t i = 0; i < rows; i++)
            TRY((decoder->is_text ? read_text_row : read_binary_row)(
                decoder, decoder->band + i * row_bytes, top + i, err));
        TRY(sink_write(sink, decoder->band, rows * row_bytes, top * row_bytes, err));
    }
    return check_end(decoder, err);
}

enum status image_read_netpbm(struct reading *reading, struct error *err)
{
    struct decoder *decoder = NEW(struct decoder);
    decoder->reading = reading;
    decoder->line = 1;
    enum status status = decode(decoder, err);
    if (decoder->failure.status != WQ_OK) {
        *err = decoder->failure;
        status = error_status(err);
    }
    free(decoder->band);
    free(decoder);
    return status;
}

/* A table may begin with a column called P2, so the width must follow, and then the height. */
bool image_is_netpbm(const char *head, size_t size)
{
    const char *at = text_skip_mark(head);
    if (at[0] != 'P' || at[1] < '1' || at[1] > '6' ||
        (!isspace((unsigned char)at[2]) && at[2] != '#'))
        return false;
    int numbers = 0;
    for (at += 2; numbers < 2 && at < head + size;) {
        size_t digits = strspn(at, "0123456789");
        size_t length =
            *at == '#' ? strcspn(at, "\r\n") : digits + strspn(at + digits, " \t\r\n\v\f");
        if (length == 0)
            return false;
        numbers += digits > 0;
        at += length;
    }
    return true;
}

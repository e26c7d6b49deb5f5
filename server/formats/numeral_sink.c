#include "server/formats/numeral_sink.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/element.h"
#include "server/formats/tuned.h"

#define BUFFER_ELEMENTS TUNED(KIB(64), 24)

void numeral_sink_open(struct numeral_sink *sink, struct reading *reading)
{
    const struct import_options *options = reading->options;
    enum dtype_kind kind = options->has_dtype ? dtype_kind(options->dtype) : KIND_FLOAT;
    *sink = (struct numeral_sink){
        .reading = reading,
        .dtype = kind == KIND_SIGNED || kind == KIND_UNSIGNED ? options->dtype : DTYPE_FLOAT64,
        .buffer = alloc_zeroed(BUFFER_ELEMENTS, sizeof(double))};
    reading->sink.shape.dtype = sink->dtype;
}

void numeral_sink_close(struct numeral_sink *sink)
{
    free(sink->buffer);
    sink->buffer = NULL;
}

static bool fit_integer(const struct numeral *numeral, enum dtype dtype, union scalar *value)
{
    uint64_t size = 0;
    bool negative = numeral->decimal.negative;
    if (numeral->is_word || !decimal_magnitude(&numeral->decimal, &size))
        return false;
    value->uint = negative ? -size : size;
    return size <= (negative ? -(uint64_t)dtype_min(dtype) : dtype_max(dtype));
}

/* Whether it was written as a whole number, and the double is another. */
static bool lost_digits(const struct decimal *decimal)
{
    uint64_t size = 0;
    double real = fabs(decimal->real);
    if (decimal->has_mark || decimal->has_exponent)
        return false;
    return !decimal_magnitude(decimal, &size) || real >= 0x1p64 || (uint64_t)real != size;
}

enum status numeral_sink_put(struct numeral_sink *sink, const struct numeral *numeral,
                             uint64_t line, const char *text, size_t length, struct error *err)
{
    union scalar value = {.real = numeral->decimal.real};
    if (sink->dtype != DTYPE_FLOAT64) {
        if (!fit_integer(numeral, sink->dtype, &value))
            return FAIL(err, WQ_INVALID,
                        "'%s' on line %" PRIu64 " does not fit %s, which holds whole numbers from "
                        "%" PRId64 " to %" PRIu64,
                        excerpt_of(text, length).text, line, dtype_names[sink->dtype],
                        dtype_min(sink->dtype), dtype_max(sink->dtype));
    } else if (fabs(value.real) >= 0x1p53 && !numeral->is_word) {
        if (isinf(value.real))
            return FAIL(err, WQ_INVALID, "'%s' on line %" PRIu64 " is beyond the range of float64",
                        excerpt_of(text, length).text, line);
        if (lost_digits(&numeral->decimal))
            tally_add(&sink->rounded, line, text, length);
    }
    element_store(sink->dtype, sink->buffer, sink->buffered++, value);
    return sink->buffered < BUFFER_ELEMENTS ? WQ_OK : numeral_sink_flush(sink, err);
}

double *numeral_sink_room(struct numeral_sink *sink, size_t count)
{
    bool fits = sink->dtype == DTYPE_FLOAT64 && count < BUFFER_ELEMENTS - sink->buffered;
    return fits ? (double *)sink->buffer + sink->buffered : NULL;
}

enum status numeral_sink_flush(struct numeral_sink *sink, struct error *err)
{
    size_t size = dtype_size(sink->dtype);
    TRY(sink_write(&sink->reading->sink, sink->buffer, sink->buffered * size, sink->position * size,
                   err));
    sink->position += sink->buffered;
    sink->buffered = 0;
    return WQ_OK;
}

enum status numeral_sink_put_reals(struct numeral_sink *sink, const double *reals, size_t count,
                                   struct error *err)
{
    TRY(numeral_sink_flush(sink, err));
    uint64_t offset = sink->position * sizeof *reals;
    sink->position += count;
    return sink_write(&sink->reading->sink, reals, count * sizeof *reals, offset, err);
}

enum status numeral_sink_finish(struct numeral_sink *sink, struct error *err)
{
    tally_warn(&sink->rounded, "whole number",
               "rounded to fit float64 (dtype=int64 or uint64 keeps up to 64 bits)",
               sink->reading->warnings);
    return numeral_sink_flush(sink, err);
}

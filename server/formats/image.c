#include "server/formats/image.h"

#include <inttypes.h>

#include "server/formats/warnings.h"

enum status image_promise(struct sink *sink, uint64_t height, uint64_t width, uint64_t channels,
                          enum dtype dtype, struct error *err)
{
    if (width > IMAGE_MAX_WIDTH)
        return FAIL(err, WQ_TOO_LARGE, "the image is %" PRIu64 " pixels wide; at most %d are read",
                    width, IMAGE_MAX_WIDTH);
    sink->shape = (struct shape){dtype, channels > 1 ? 3 : 2, {height, width, channels}};
    return sink_check(sink, &sink->shape, err);
}

void image_note_white(struct reading *reading, uint64_t white)
{
    uint64_t largest = dtype_max(reading->sink.shape.dtype);
    if (white < largest)
        warning_add(reading->warnings,
                    "the samples are as the file stores them, so white is "
                    "%" PRIu64 ", not %" PRIu64,
                    white, largest);
}

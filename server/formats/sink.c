#include "server/formats/sink.h"

#include <inttypes.h>

#include "proto/base.h"
#include "proto/file.h"

enum status sink_check(const struct sink *sink, const struct shape *shape, struct error *err)
{
    if (shape_check(shape, err) != WQ_OK || shape_bytes(shape) > sink->max_bytes)
        return FAIL(err, sink->max_is_quota ? WQ_QUOTA : WQ_TOO_LARGE,
                    "the file promises %s of shape %s, and a converted file may take at most "
                    "%" PRIu64 " bytes",
                    dtype_names[shape->dtype], shape_format(shape).text, sink->max_bytes);
    return WQ_OK;
}

enum status sink_write(struct sink *sink, const void *bytes, size_t size, uint64_t offset,
                       struct error *err)
{
    if (offset + size > sink->max_bytes)
        return FAIL(err, sink->max_is_quota ? WQ_QUOTA : WQ_TOO_LARGE,
                    "the file holds more than the %" PRIu64 " bytes that a converted file may take",
                    sink->max_bytes);
    /* A small piece is likely to have its page written again. */
    return (size >= KIB(128) ? file_stream_at : file_write_at)(sink->fd, bytes, size,
                                                               SINK_HEADER_BYTES + offset, err);
}

enum status sink_read(const struct sink *sink, void *bytes, size_t size, uint64_t offset,
                      struct error *err)
{
    return file_read_at(sink->fd, bytes, size, SINK_HEADER_BYTES + offset, err);
}

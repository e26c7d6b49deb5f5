/* Stores the numbers of a text as elements: of the integer type asked for, exactly, or else as
 * float64. */
#ifndef WARPQ_SERVER_FORMATS_NUMERAL_SINK_H
#define WARPQ_SERVER_FORMATS_NUMERAL_SINK_H

#include "server/formats/numeral.h"
#include "server/formats/reader.h"
#include "server/formats/tally.h"

struct numeral_sink {
    struct reading *reading;
    enum dtype dtype;
    void *buffer;
    size_t buffered;
    uint64_t position; /* Of the buffer's first element. It may be moved after a flush. */
    struct tally rounded;
};

/* It sets the type of the reading's sink. */
void numeral_sink_open(struct numeral_sink *sink, struct reading *reading);
void numeral_sink_close(struct numeral_sink *sink);

/* Refuses one that the type cannot hold. The rest say where it was written. */
enum status numeral_sink_put(struct numeral_sink *sink, const struct numeral *numeral,
                             uint64_t line, const char *text, size_t length, struct error *err);

/* A short cut: room for `count` doubles, or NULL. Add to `buffered` to keep them. */
double *numeral_sink_room(struct numeral_sink *sink, size_t count);

/* For a sink of float64. */
enum status numeral_sink_put_reals(struct numeral_sink *sink, const double *reals, size_t count,
                                   struct error *err);

enum status numeral_sink_flush(struct numeral_sink *sink, struct error *err);

/* Flushes, and warns of what was rounded. */
enum status numeral_sink_finish(struct numeral_sink *sink, struct error *err);

#endif

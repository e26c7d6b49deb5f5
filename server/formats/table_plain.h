/* The short cut through a table's usual rows, which hold plain numbers and nothing else. It only
 * ever takes rows or leaves them, so whatever needs a warning or an error is left. */
#ifndef WARPQ_SERVER_FORMATS_TABLE_PLAIN_H
#define WARPQ_SERVER_FORMATS_TABLE_PLAIN_H

#include "server/formats/numeral_sink.h"
#include "server/formats/text_lines.h"

struct plain_rows {
    size_t width;
    char delimiter;
    char mark;     /* 0 while it is not known; only whole numbers are plain then. */
    uint64_t rest; /* Bytes to take line by line before the next try at many. */
    double *room;
};

/* Takes the line at hand, and perhaps many after it, on several threads. `*rows` may be 0. */
enum status plain_rows_take(struct plain_rows *plain, struct lines *lines, struct numeral_sink *out,
                            uint64_t *rows, struct error *err);
void plain_rows_release(struct plain_rows *plain);

#endif

/* A text file as lines, in bounded memory. A line ends in LF, CRLF or CR. A byte-order mark is
 * dropped, and if it is UTF-16's the text comes out as UTF-8. */
#ifndef WARPQ_SERVER_FORMATS_TEXT_LINES_H
#define WARPQ_SERVER_FORMATS_TEXT_LINES_H

#include <iconv.h>
#include <stdint.h>

#include "server/formats/source.h"

#define LINE_MAX_BYTES ((size_t)64 << 20)

/* With only `text` and `length` set, it stands for that one line, and needs no closing. */
struct lines {
    const char *text; /* Until the next call; NULL at the end. CR, LF or NUL follows it. */
    size_t length;
    uint64_t number; /* From 1. */

    struct source *source;
    char *buffer;
    size_t capacity, filled, start, next;
    uint64_t count;
    bool ended, after_cr;

    char *utf16; /* Bytes that wait to be decoded; NULL for other text. */
    size_t utf16_bytes;
    iconv_t decoder;
};

/* Starts from the top of the source. Close it after an error too. */
enum status lines_open(struct lines *lines, struct source *source, struct error *err);
void lines_close(struct lines *lines);

enum status lines_next(struct lines *lines, struct error *err);

/* Joins the next line to this one, which may move. It does not grow if there is none. */
enum status lines_extend(struct lines *lines, struct error *err);

/* Ends the line at hand, and shows the text after it: `bytes` or more, unless the file ends. The
 * caller may then skip the `count` whole lines that it has read itself, each with its LF. */
enum status lines_peek(struct lines *lines, size_t bytes, const char **text, size_t *length,
                       struct error *err);
void lines_skip(struct lines *lines, size_t bytes, uint64_t count);

#endif

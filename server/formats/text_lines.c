#include "server/formats/text_lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "server/formats/tuned.h"

/* Two bytes of UTF-16 make at most three of UTF-8, so its half block always fits a whole one. */
#define BLOCK_BYTES TUNED(KIB(128), 32)
#define UTF16_BYTES (BLOCK_BYTES / 2)

static enum status decode_block(struct lines *lines, struct error *err)
{
    size_t got = 0;
    TRY(source_read(lines->source, lines->utf16 + lines->utf16_bytes,
                    UTF16_BYTES - lines->utf16_bytes, &got, err));
    lines->utf16_bytes += got;
    lines->ended = lines->utf16_bytes < UTF16_BYTES;
    char *from = lines->utf16;
    char *to = lines->buffer + lines->filled;
    size_t room = BLOCK_BYTES;
    if (iconv(lines->decoder, &from, &lines->utf16_bytes, &to, &room) == (size_t)-1 &&
        (errno != EINVAL || lines->ended))
        return FAIL(err, WQ_INVALID, "the file begins as UTF-16, but is damaged or cut off");
    memmove(lines->utf16, from, lines->utf16_bytes);
    lines->filled += BLOCK_BYTES - room;
    return WQ_OK;
}

static enum status copy_block(struct lines *lines, size_t bytes, struct error *err)
{
    size_t got = 0;
    TRY(source_read(lines->source, lines->buffer + lines->filled, bytes, &got, err));
    lines->filled += got;
    lines->ended = got < bytes;
    return WQ_OK;
}

/* Drops what lies before the line at hand, and reads on: at most `bytes`, which is at least a
 * block. */
static enum status refill(struct lines *lines, size_t bytes, struct error *err)
{
    lines->filled -= lines->start;
    lines->next -= lines->start;
    if (lines->start > 0)
        memmove(lines->buffer, lines->buffer + lines->start, lines->filled);
    lines->start = 0;
    if (lines->filled + bytes >= lines->capacity) {
        size_t capacity = 2 * lines->filled + bytes + BLOCK_BYTES;
        char *buffer = realloc(lines->buffer, capacity);
        if (!buffer)
            return FAIL(err, WQ_TOO_LARGE,
                        "the daemon cannot get %zu bytes of memory to read the text", capacity);
        lines->buffer = buffer;
        lines->capacity = capacity;
    }
    enum status status = lines->utf16 ? decode_block(lines, err) : copy_block(lines, bytes, err);
    lines->buffer[lines->filled] = '\0';
    return status;
}

enum status lines_open(struct lines *lines, struct source *source, struct error *err)
{
    char mark[3] = "";
    size_t got = 0;
    *lines = (struct lines){.source = source};
    TRY(source_rewind(source, err));
    TRY(source_read(source, mark, 2, &got, err));
    TRY(source_rewind(source, err));
    if (strcmp(mark, "\xff\xfe") == 0 || strcmp(mark, "\xfe\xff") == 0) {
        lines->decoder = iconv_open("UTF-8", "UTF-16");
        if ((intptr_t)lines->decoder == -1)
            return FAIL_ERRNO(err, "decode UTF-16");
        lines->utf16 = alloc_zeroed(1, UTF16_BYTES);
    }
    TRY(refill(lines, BLOCK_BYTES, err));
    lines->next = (size_t)(text_skip_mark(lines->buffer) - lines->buffer);
    return WQ_OK;
}

void lines_close(struct lines *lines)
{
    if (lines->utf16)
        iconv_close(lines->decoder);
    free(lines->utf16);
    free(lines->buffer);
    *lines = (struct lines){0};
}

/* Steps over the LF of a CRLF. After it, nothing is left to read only at the end of the file. */
static enum status reach_line(struct lines *lines, struct error *err)
{
    if (lines->next + 1 >= lines->filled && !lines->ended)
        TRY(refill(lines, BLOCK_BYTES, err));
    lines->next += lines->after_cr && lines->buffer[lines->next] == '\n';
    lines->after_cr = false;
    return WQ_OK;
}

static enum status find_end(struct lines *lines, struct error *err)
{
    lines->count++;
    for (;;) {
        lines->next += strcspn(lines->buffer + lines->next, "\r\n");
        if (lines->next - lines->start > LINE_MAX_BYTES)
            return FAIL(err, WQ_INVALID, "line %" PRIu64 " is longer than the limit of %zu bytes",
                        lines->number, LINE_MAX_BYTES);
        if (lines->next < lines->filled || lines->ended)
            break;
        TRY(refill(lines, BLOCK_BYTES, err));
    }
    lines->text = lines->buffer + lines->start;
    lines->length = lines->next - lines->start;
    if (lines->next == lines->filled)
        return WQ_OK;
    char end = lines->buffer[lines->next++];
    lines->after_cr = end == '\r';
    return end ? WQ_OK
               : FAIL(err, WQ_INVALID, "line %" PRIu64 " holds a NUL byte, which no text does",
                      lines->count);
}

enum status lines_next(struct lines *lines, struct error *err)
{
    lines->text = NULL;
    lines->start = lines->next;
    TRY(reach_line(lines, err));
    lines->start = lines->next;
    lines->number = lines->count + 1;
    return lines->next < lines->filled ? find_end(lines, err) : WQ_OK;
}

enum status lines_extend(struct lines *lines, struct error *err)
{
    if (!lines->source)
        return WQ_OK;
    TRY(reach_line(lines, err));
    lines->text = lines->buffer + lines->start;
    return lines->next < lines->filled ? find_end(lines, err) : WQ_OK;
}

enum status lines_peek(struct lines *lines, size_t bytes, const char **text, size_t *length,
                       struct error *err)
{
    lines->text = NULL;
    lines->start = lines->next;
    TRY(reach_line(lines, err));
    while (!lines->ended && lines->filled - lines->next < bytes)
        TRY(refill(lines, max_u64(bytes - (lines->filled - lines->next), BLOCK_BYTES), err));
    *text = lines->buffer + lines->next;
    *length = lines->filled - lines->next;
    return WQ_OK;
}

void lines_skip(struct lines *lines, size_t bytes, uint64_t count)
{
    lines->next += bytes;
    lines->count += count;
}

#include "server/formats/table_plain.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "server/formats/parallel.h"
#include "server/formats/tuned.h"

enum { MAX_THREADS = 8, MAX_PARTS = 16 };
#define PART_BYTES TUNED(KIB(512), 32)
#define PART_NUMBERS (PART_BYTES / 2) /* A number and its delimiter take at least two bytes. */

/* Whole lines, for one thread. */
struct part {
    const char *start, *end;
    const char *stop; /* At the first line that it left. */
    double *reals;
    size_t rows;
};

/* The caller stores its parts in order, while other threads parse on. */
struct batch {
    const struct plain_rows *plain;
    struct part parts[MAX_PARTS];
    size_t count;

    struct numeral_sink *out;
    const char *reached; /* The end of the rows that are stored. */
    uint64_t rows;
    enum status status;
    struct error *err;
};

static bool parse_row(const struct plain_rows *plain, const char *text, size_t length, double *to)
{
    char mark = (char)(plain->mark ? plain->mark : '\n'); /* No line holds that. */
    return decimal_parse_row(text, length, mark, plain->delimiter, to, plain->width);
}

static void parse_part(void *context, struct slice slice)
{
    struct batch *batch = context;
    struct part *part = &batch->parts[slice.index];
    const struct plain_rows plain = *batch->plain;
    const char *at = part->start;
    size_t rows = 0;
    for (; at < part->end && (rows + 1) * plain.width <= PART_NUMBERS; rows++) {
        const char *end = memchr(at, '\n', (size_t)(part->end - at));
        size_t length = (size_t)(end - at) - (end > at && end[-1] == '\r');
        if (!parse_row(&plain, at, length, part->reals + rows * plain.width))
            break;
        at = end + 1;
    }
    part->stop = at;
    part->rows = rows;
}

/* What follows a line that was left may be inside its quotes, so later parts count for nothing. */
static bool store_part(void *context, size_t index)
{
    struct batch *batch = context;
    const struct part *part = &batch->parts[index];
    batch->status = numeral_sink_put_reals(batch->out, part->reals,
                                           part->rows * batch->plain->width, batch->err);
    batch->reached = part->stop;
    batch->rows += part->rows;
    return batch->status == WQ_OK && part->stop == part->end;
}

static void divide_into_parts(struct batch *batch, const char *text, size_t length)
{
    for (const char *at = text; batch->count < MAX_PARTS; batch->count++) {
        const char *last = memrchr(at, '\n', min_u64(PART_BYTES, length - (size_t)(at - text)));
        if (!last)
            break;
        struct part *part = &batch->parts[batch->count];
        part->start = at;
        part->end = at = last + 1;
        part->reals = batch->plain->room + batch->count * PART_NUMBERS;
    }
}

static enum status take_many(struct plain_rows *plain, struct lines *lines,
                             struct numeral_sink *out, uint64_t *rows, struct error *err)
{
    const char *text = NULL;
    size_t length = 0;
    TRY(lines_peek(lines, MAX_PARTS * PART_BYTES, &text, &length, err));
    plain->rest = length;
    if (length < PART_BYTES / 2) /* Not worth the memory. */
        return WQ_OK;
    if (!plain->room)
        plain->room = alloc_zeroed(MAX_PARTS, PART_NUMBERS * sizeof(double));
    struct batch batch = {.plain = plain, .out = out, .reached = text, .err = err};
    divide_into_parts(&batch, text, length);
    parallel_run_collecting(batch.count, MAX_THREADS, parse_part, store_part, &batch);
    size_t taken_bytes = (size_t)(batch.reached - text);
    lines_skip(lines, taken_bytes, batch.rows);
    *rows += batch.rows;
    bool took_all = batch.count > 0 && batch.reached == batch.parts[batch.count - 1].end;
    plain->rest = took_all ? 0 : length - taken_bytes;
    return batch.status;
}

enum status plain_rows_take(struct plain_rows *plain, struct lines *lines, struct numeral_sink *out,
                            uint64_t *rows, struct error *err)
{
    double *room = numeral_sink_room(out, plain->width);
    plain->rest -= min_u64(plain->rest, lines->length + 1);
    *rows = room && plain->mark != plain->delimiter &&
            parse_row(plain, lines->text, lines->length, room);
    if (*rows == 0)
        return WQ_OK;
    out->buffered += plain->width;
    return plain->rest == 0 ? take_many(plain, lines, out, rows, err) : WQ_OK;
}

void plain_rows_release(struct plain_rows *plain)
{
    free(plain->room);
    plain->room = NULL;
}

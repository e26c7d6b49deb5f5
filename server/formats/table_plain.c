#include "server/formats/table_plain.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/process.h"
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
    atomic_bool parsed;
};

/* Threads claim its parts in order. The caller also stores them, while the others parse on. */
struct batch {
    const struct plain_rows *plain;
    struct part parts[MAX_PARTS];
    size_t count;
    atomic_size_t claimed;
    pthread_t helpers[MAX_THREADS];
    size_t helper_count;
};

static bool parse_row(const struct plain_rows *plain, const char *text, size_t length, double *to)
{
    char mark = (char)(plain->mark ? plain->mark : '\n'); /* No line holds that. */
    return decimal_parse_row(text, length, mark, plain->delimiter, to, plain->width);
}

/* False if none was left. */
static bool parse_next_part(struct batch *batch)
{
    size_t index = batch->claimed++;
    if (index >= batch->count)
        return false;
    struct part *part = &batch->parts[index];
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
    part->parsed = true;
    return true;
}

static void *help(void *batch)
{
    while (parse_next_part(batch)) {
    }
    return NULL;
}

static void start_batch(struct batch *batch, const char *text, size_t length)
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
    size_t threads = min_u64(min_u64((uint64_t)process_cores(), MAX_THREADS), batch->count);
    while (batch->helper_count + 1 < threads &&
           pthread_create(&batch->helpers[batch->helper_count], NULL, help, batch) == 0)
        batch->helper_count++;
}

/* Parts that have been claimed are parsed after this, and no other will be. */
static void end_batch(struct batch *batch)
{
    batch->claimed = batch->count;
    while (batch->helper_count > 0)
        pthread_join(batch->helpers[--batch->helper_count], NULL);
}

/* What follows a line that was left may be inside its quotes, so later parts count for nothing. */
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
    struct batch batch = {.plain = plain};
    start_batch(&batch, text, length);

    enum status status = WQ_OK;
    const char *reached = text;
    uint64_t taken = 0;
    for (size_t i = 0; i < batch.count && status == WQ_OK && batch.parts[i].start == reached; i++) {
        const struct part *part = &batch.parts[i];
        while (!part->parsed)
            if (!parse_next_part(&batch))
                end_batch(&batch);
        status = numeral_sink_put_reals(out, part->reals, part->rows * plain->width, err);
        reached = part->stop;
        taken += part->rows;
    }
    end_batch(&batch);
    lines_skip(lines, (size_t)(reached - text), taken);
    *rows += taken;
    bool took_all = batch.count > 0 && reached == batch.parts[batch.count - 1].end;
    plain->rest = took_all ? 0 : length - (size_t)(reached - text);
    return status;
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

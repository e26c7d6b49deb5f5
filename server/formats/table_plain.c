#include "server/formats/table_plain.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

/* A number and its delimiter take at least two bytes. */
enum { MAX_THREADS = 8, PART_BYTES = 1 << 20, PART_NUMBERS = PART_BYTES / 2 };

/* Whole lines, for one thread. */
struct part {
    const struct plain_rows *plain;
    const char *start, *end;
    const char *stop; /* At the first line that it left. */
    double *reals;
    size_t rows;
    pthread_t thread;
    bool has_thread;
};

static bool parse_row(const struct plain_rows *plain, const char *text, size_t length, double *to)
{
    char mark = (char)(plain->mark ? plain->mark : '\n'); /* No line holds that. */
    return decimal_parse_row(text, length, mark, plain->delimiter, to, plain->width);
}

static void *parse_part(void *context)
{
    struct part *part = context;
    const struct plain_rows plain = *part->plain;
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
    return NULL;
}

static size_t count_threads(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0
               ? min_u64((uint64_t)CPU_COUNT(&cores), MAX_THREADS)
               : MAX_THREADS;
}

/* The first part is the caller's, and so is one that gets no thread. */
static size_t start_parts(struct plain_rows *plain, const char *text, size_t length,
                          struct part *parts, size_t most)
{
    size_t count = 0;
    for (const char *at = text; count < most; count++) {
        const char *last = memrchr(at, '\n', min_u64(PART_BYTES, length - (size_t)(at - text)));
        if (!last)
            break;
        struct part *part = &parts[count];
        *part = (struct part){.plain = plain,
                              .start = at,
                              .end = last + 1,
                              .reals = plain->room + count * PART_NUMBERS};
        part->has_thread = count > 0 && pthread_create(&part->thread, NULL, parse_part, part) == 0;
        at = last + 1;
    }
    return count;
}

/* What follows a line that was left may be inside its quotes, so later parts count for nothing. */
static enum status take_many(struct plain_rows *plain, struct lines *lines,
                             struct numeral_sink *out, uint64_t *rows, struct error *err)
{
    struct part parts[MAX_THREADS];
    size_t threads = count_threads();
    const char *text = NULL;
    size_t length = 0;
    TRY(lines_peek(lines, threads * PART_BYTES, &text, &length, err));
    plain->rest = length;
    if (length < PART_BYTES / 4) /* Not worth the memory. */
        return WQ_OK;
    if (!plain->room)
        plain->room = alloc_zeroed(MAX_THREADS, PART_NUMBERS * sizeof(double));
    size_t count = start_parts(plain, text, length, parts, threads);

    enum status status = WQ_OK;
    const char *reached = text;
    uint64_t taken = 0;
    for (struct part *part = parts; part < parts + count; part++) {
        if (part->has_thread)
            pthread_join(part->thread, NULL);
        else
            parse_part(part);
        if (status != WQ_OK || part->start != reached)
            continue;
        status = numeral_sink_put_reals(out, part->reals, part->rows * plain->width, err);
        reached = part->stop;
        taken += part->rows;
    }
    lines_skip(lines, (size_t)(reached - text), taken);
    *rows += taken;
    bool took_all = count > 0 && reached == parts[count - 1].end;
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

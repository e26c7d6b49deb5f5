/* Threads share a batch of whole lines. They only ever take lines or leave them: from the first
 * that needs a warning, an error or the line after it, a stretch is read in order. Batches grow
 * while that does not happen, so little work is ever thrown away. */
#include "server/formats/edge_rows.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base.h"
#include "server/formats/parallel.h"
#include "server/formats/tuned.h"

#define STRETCH_BYTES TUNED(KIB(64), 32)
#define MAX_BATCH_BYTES MIB(32)

struct part {
    const char *start, *end;
    const char *stop; /* At the first line that it left. */
    uint64_t lines;   /* Before that. */
    struct range edges;
    struct edge_notes notes;
};

struct batch {
    const struct edge_taker *model;
    const char *text;
    size_t length;
    uint64_t first_line;
    uint64_t lines_before[MAX_SLICES];
    struct part parts[MAX_SLICES];
};

static const char *line_from(const struct batch *batch, uint64_t at)
{
    return at == 0 ? batch->text : (char *)rawmemchr(batch->text + at - 1, '\n') + 1;
}

/* A byte counts for a block, so that the compiler compares many at once. */
static uint64_t count_lines(const char *at, const char *end)
{
    uint64_t total = 0;
    while (at < end) {
        uint8_t count = 0;
        for (const char *stop = at + min_u64((uint64_t)(end - at), 240); at < stop; at++)
            count = (uint8_t)(count + (*at == '\n'));
        total += count;
    }
    return total;
}

static void measure_part(void *context, struct slice slice)
{
    struct batch *batch = context;
    struct part *part = &batch->parts[slice.index];
    part->start = line_from(batch, slice.first);
    part->end = line_from(batch, slice.end);
    batch->lines_before[slice.index] = count_lines(part->start, part->end);
}

/* Gives what follows the line, or NULL if it leaves it. */
static const char *take_alone(struct edge_taker *taker, const char *at, uint64_t number)
{
    struct lines line = {.text = at, .length = strcspn(at, "\r\n"), .number = number};
    const char *end = at + line.length + (at[line.length] == '\r');
    struct error ignored;
    bool is_edge = false;
    if (*end != '\n' || edge_split_line(taker, &line, &is_edge, &ignored) != WQ_OK ||
        (is_edge && edge_take_cells(taker, number, &ignored) != WQ_OK))
        return NULL;
    return end + 1;
}

/* Its edges go where they would if every line before were one. */
static void take_part(void *context, struct slice slice)
{
    struct batch *batch = context;
    const struct edge_taker *model = batch->model;
    struct part *part = &batch->parts[slice.index];
    uint64_t first_edge = model->next + batch->lines_before[slice.index];
    uint64_t first_line = batch->first_line + batch->lines_before[slice.index];
    struct edge_taker taker = {model->form, model->edges, first_edge, .mark = model->mark};
    const char *at = part->start;
    uint64_t line = first_line;
    for (; at < part->end; line++) {
        const char *next = taker.edges->named ? NULL : edge_take_plain(&taker, at, part->end, line);
        next = next ? next : take_alone(&taker, at, line);
        if (!next)
            break;
        at = next;
    }
    part->stop = at;
    part->lines = line - first_line;
    part->edges = (struct range){first_edge, taker.next - first_edge};
    part->notes = taker.notes;
    cells_release(&taker.cells);
}

static enum status make_room(struct edge_taker *taker, uint64_t lines, uint64_t bytes,
                             struct error *err)
{
    struct edges *edges = taker->edges;
    TRY(edges_reserve(edges, taker->next + lines, err));
    return edges->named ? label_set_reserve(&edges->labels, 2 * lines, bytes, &edges->budget, err)
                        : WQ_OK;
}

/* What follows a line that was left may be inside its quotes, so later parts count for nothing. */
static bool adopt_parts(struct edge_taker *taker, const struct batch *batch, struct lines *lines)
{
    for (size_t i = 0; i < parallel_slices(batch->length); i++) {
        const struct part *part = &batch->parts[i];
        if (taker->next + part->edges.count > taker->form->most_edges)
            return false;
        edges_move(taker->edges, taker->next, part->edges);
        taker->next += part->edges.count;
        edge_notes_merge(&taker->notes, &part->notes);
        lines_skip(lines, (size_t)(part->stop - part->start), part->lines);
        if (part->stop != part->end)
            return false;
    }
    return true;
}

/* After a number like 1.234, a comma in any other leads to a refusal or to another reading. So the
 * point is safe, unless such numbers must be counted for a warning. */
static char mark_for_threads(const struct edge_taker *taker)
{
    const struct table_mark *mark = &taker->doubts->mark;
    bool is_safe = mark->points.count > 0 && taker->form->delimiter != ';';
    return (char)(!mark->known && is_safe ? '.' : mark->known);
}

static enum status take_batch(struct edge_taker *taker, struct lines *lines, size_t bytes,
                              bool *took_all, struct error *err)
{
    struct batch batch = {.model = taker};
    TRY(lines_peek(lines, bytes, &batch.text, &batch.length, err));
    const char *last = memrchr(batch.text, '\n', min_u64(batch.length, bytes));
    *took_all = false;
    if (!last)
        return WQ_OK;
    batch.length = (size_t)(last + 1 - batch.text);
    batch.first_line = lines->count + 1;
    taker->mark = mark_for_threads(taker);
    parallel_run(batch.length, measure_part, &batch);
    TRY(make_room(taker, slices_add_up(batch.lines_before), batch.length, err));
    parallel_run(batch.length, take_part, &batch);
    *took_all = adopt_parts(taker, &batch, lines);
    return WQ_OK;
}

static enum status take_line(struct edge_taker *taker, struct lines *lines, struct error *err)
{
    bool is_edge = false;
    TRY(edge_split_line(taker, lines, &is_edge, err));
    if (!is_edge)
        return WQ_OK;
    if (taker->next == taker->form->most_edges)
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64 " goes beyond the %" PRIu64 " entries that the header promises",
                    lines->number, taker->next);
    TRY(make_room(taker, 1, lines->length, err));
    return edge_take_cells(taker, lines->number, err);
}

static enum status take_all(struct edge_taker *taker, struct lines *lines, struct error *err)
{
    for (;;) {
        for (size_t bytes = 0; bytes < STRETCH_BYTES || taker->next == 0;
             bytes += lines->length + 1) {
            TRY(lines_next(lines, err));
            if (!lines->text || taker->doubts->mark.must_reread)
                return WQ_OK;
            TRY(take_line(taker, lines, err));
        }
        bool took_all = true;
        for (size_t bytes = STRETCH_BYTES; took_all;
             bytes = min_u64(bytes + bytes / 4, MAX_BATCH_BYTES))
            TRY(take_batch(taker, lines, bytes, &took_all, err));
    }
}

enum status edge_rows_read(struct edges *edges, struct lines *lines, const struct edge_form *form,
                           struct edge_doubts *doubts, struct error *err)
{
    struct edge_taker taker = {.form = form, .edges = edges, .doubts = doubts};
    enum status status = take_all(&taker, lines, err);
    edges->count = taker.next;
    edges->notes = taker.notes;
    cells_release(&taker.cells);
    return status;
}

#include "server/formats/trace.h"

#include <inttypes.h>
#include <stdlib.h>

#include "proto/base.h"
#include "proto/figures.h"
#include "proto/json.h"

enum { FIELD_STAGE, FIELD_START, FIELD_LENGTH, FIELD_COUNT, FIELD_BYTES, FIELD_NAME, FIELD_STEP };

/* A track's number is its stage's times this, plus its row. */
enum { TRACKS_PER_STAGE = 10000 };

static const char *const stage_names[STAGE_COUNT] = {"read",     "copy in", "kernel",
                                                     "copy out", "write",   "collective"};
static const char *const categories[STAGE_COUNT] = {"read", "h2d",   "kernel",
                                                    "d2h",  "write", "peer"};

/* Events of one track may not overlap, so a stage has as many rows as it has spans at once. */
struct rows {
    double *ends_ns;
    size_t count;
};

static int64_t field(const json_t *span, size_t index)
{
    return json_integer_value(json_array_get(span, index));
}

static void print_track(FILE *out, size_t rank, size_t stage, size_t row)
{
    size_t track = (stage + 1) * TRACKS_PER_STAGE + row;
    fprintf(out,
            ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%zu,\"tid\":%zu,"
            "\"args\":{\"name\":\"%s\"}}"
            ",\n{\"ph\":\"M\",\"name\":\"thread_sort_index\",\"pid\":%zu,\"tid\":%zu,"
            "\"args\":{\"sort_index\":%zu}}",
            rank + 1, track, stage_names[stage], rank + 1, track, track);
}

static void print_span(FILE *out, size_t rank, const json_t *span, double origin_ns,
                       struct rows *by_stage)
{
    size_t stage = (size_t)field(span, FIELD_STAGE) % STAGE_COUNT;
    struct rows *rows = &by_stage[stage];
    double start_ns = origin_ns + (double)field(span, FIELD_START);
    size_t row = 0;
    while (row < rows->count && rows->ends_ns[row] > start_ns)
        row++;
    if (row == rows->count) {
        *APPEND(rows->ends_ns, rows->count) = 0;
        print_track(out, rank, stage, row);
    }
    rows->ends_ns[row] = start_ns + (double)field(span, FIELD_LENGTH);

    const char *name = json_string_value(json_array_get(span, FIELD_NAME));
    bool is_sync = stage == STAGE_WRITE && field(span, FIELD_BYTES) == 0;
    json_print_lossy_string(out, ",\n{\"ph\":\"X\",\"name\":",
                            name      ? name
                            : is_sync ? "sync"
                                      : stage_names[stage]);
    fprintf(out, ",\"cat\":\"%s\",\"pid\":%zu,\"tid\":%zu,\"ts\":%.3f,\"dur\":%.3f",
            categories[stage], rank + 1, (stage + 1) * TRACKS_PER_STAGE + row, 1e-3 * start_ns,
            1e-3 * (double)field(span, FIELD_LENGTH));
    json_print(out, ",\"args\":",
               json_pack("{s:O*, s:O*, s:O*}", "bytes",
                         field(span, FIELD_BYTES) > 0 ? json_array_get(span, FIELD_BYTES) : NULL,
                         "step", json_array_get(span, FIELD_STEP), "merged",
                         field(span, FIELD_COUNT) > 1 ? json_array_get(span, FIELD_COUNT) : NULL));
    fputc('}', out);
}

static void print_rank(FILE *out, size_t rank, const json_t *timeline, int64_t origin_us,
                       const char *worker)
{
    fprintf(out, "%s\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%zu,\"tid\":0",
            rank ? "," : "", rank + 1);
    json_print(
        out, ",\"args\":",
        json_pack("{s:o}", "name", json_sprintf("rank %zu (%s)", rank, worker ? worker : "")));
    fputc('}', out);
    struct rows by_stage[STAGE_COUNT] = {0};
    const json_t *spans = json_member(timeline, "spans");
    double origin_ns = 1e3 * ((double)json_integer_at(timeline, "origin_us") - (double)origin_us);
    for (size_t i = 0; i < json_array_size(spans); i++)
        print_span(out, rank, json_array_get(spans, i), origin_ns, by_stage);
    for (size_t stage = 0; stage < STAGE_COUNT; stage++)
        free(by_stage[stage].ends_ns);
}

char *trace_render(const char *stored, const char *job_id, const char *workers)
{
    json_t *ranks = json_loads(stored, 0, NULL);
    json_t *ids = json_loads(workers, 0, NULL);
    int64_t origin_us = INT64_MAX;
    for (size_t rank = 0; rank < json_array_size(ranks); rank++) {
        int64_t own_us = json_integer_at(json_array_get(ranks, rank), "origin_us");
        origin_us = own_us < origin_us ? own_us : origin_us;
    }
    struct text text;
    FILE *out = text_open(&text);
    fprintf(out,
            "{\"displayTimeUnit\":\"ms\",\"otherData\":{\"job\":\"%s\",\"origin_unix_us\":%" PRId64
            "},\"traceEvents\":[",
            job_id, origin_us);
    for (size_t rank = 0; rank < json_array_size(ranks); rank++)
        print_rank(out, rank, json_array_get(ranks, rank), origin_us,
                   json_string_value(json_array_get(ids, rank)));
    fputs("]}", out);
    json_decref(ranks);
    json_decref(ids);
    return text_take(&text);
}

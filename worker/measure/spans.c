#include "worker/measure/spans.h"

#include <inttypes.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "worker/measure/meter.h"

/* Of one stage; that is 8 GiB in single pieces. Beyond it, neighbours are shown as one. */
enum { MAX_SPANS = 4096 };

struct run {
    struct span span;
    uint64_t count;
};

static void print_run(FILE *out, struct run *run, uint64_t origin_ns, bool *first)
{
    const struct span *span = &run->span;
    fprintf(out, "%s[%d,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64, *first ? "" : ",",
            (int)span->stage, span->start_ns - origin_ns, span->end_ns - span->start_ns, run->count,
            span->bytes);
    if (span->call) {
        char name[KERNEL_NAME_SIZE];
        meter_name_kernel(span->call, span->library_name, name);
        json_print_lossy_string(out, ",", name);
        if (*span->call->step->name)
            json_print_lossy_string(out, ",", span->call->step->name);
    }
    fputc(']', out);
    *first = false;
    run->count = 0;
}

static void extend(struct run *run, const struct span *span)
{
    if (run->count++ == 0) {
        run->span = *span;
        return;
    }
    run->span.end_ns = max_u64(run->span.end_ns, span->end_ns);
    run->span.bytes += span->bytes;
    if (run->span.call && run->span.call->step != span->call->step)
        run->span.call = NULL;
}

void spans_print(FILE *out, const struct timeline *timeline)
{
    uint64_t counts[STAGE_COUNT] = {0};
    for (size_t i = 0; i < timeline->count; i++)
        counts[timeline->spans[i].stage]++;
    uint64_t now_ns = clock_steady_ns();
    uint64_t origin_ns = timeline->count > 0 ? timeline->spans[0].start_ns : now_ns;
    fprintf(out, "{\"origin_us\":%" PRId64 ",\"spans\":[",
            clock_wall_us() - (int64_t)(now_ns - origin_ns) / 1000);

    struct run runs[STAGE_COUNT] = {0};
    bool first = true;
    for (size_t i = 0; i < timeline->count; i++) {
        enum stage stage = timeline->spans[i].stage;
        extend(&runs[stage], &timeline->spans[i]);
        if (runs[stage].count == divide_up(counts[stage], MAX_SPANS))
            print_run(out, &runs[stage], origin_ns, &first);
    }
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if (runs[stage].count > 0)
            print_run(out, &runs[stage], origin_ns, &first);
    fputs("]}", out);
}

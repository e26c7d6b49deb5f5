#include "worker/measure/timeline.h"

#include <stdlib.h>

#include "proto/base.h"

void timeline_add(struct timeline *timeline, struct span span)
{
    *APPEND(timeline->spans, timeline->count) = span;
}

static int compare_starts(const void *left, const void *right)
{
    const struct span *a = left;
    const struct span *b = right;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

/* How much of the span lies beyond `*covered_to`, which then moves to its end. */
static uint64_t cover(const struct span *span, uint64_t *covered_to)
{
    uint64_t from = max_u64(span->start_ns, *covered_to);
    *covered_to = max_u64(span->end_ns, from);
    return *covered_to - from;
}

struct stage_times timeline_measure(struct timeline *timeline)
{
    if (timeline->count > 0)
        qsort(timeline->spans, timeline->count, sizeof *timeline->spans, compare_starts);
    struct stage_times times = {0};
    uint64_t stage_covered_to[STAGE_COUNT] = {0};
    uint64_t any_covered_to = 0;
    uint64_t any_ns = 0;
    for (size_t i = 0; i < timeline->count; i++) {
        const struct span *span = &timeline->spans[i];
        uint64_t added = cover(span, &stage_covered_to[span->stage]);
        times.busy_ns[span->stage] += added;
        if (span->stage != STAGE_PEER) {
            times.summed_ns += added;
            any_ns += cover(span, &any_covered_to);
        }
    }
    times.hidden_ns = times.summed_ns - any_ns;
    return times;
}

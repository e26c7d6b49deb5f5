/* A timeline as the daemon stores it; see server/formats/trace.h. */
#ifndef WARPQ_WORKER_MEASURE_SPANS_H
#define WARPQ_WORKER_MEASURE_SPANS_H

#include "worker/measure/timeline.h"

/* After `timeline_measure`, which sorts it. */
void spans_print(FILE *out, const struct timeline *timeline);

#endif

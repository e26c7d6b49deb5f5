/* Stands where CUPTI's range profiler would, in a build without it. */
#include "worker/measure/counters.h"

static enum status refuse(struct error *err)
{
    return FAIL(err, WQ_UNAVAILABLE,
                "warpq was built without CUPTI's range profiler, which came with CUDA 12.6");
}

enum status counters_begin(const struct device *device, struct error *err)
{
    (void)device;
    return refuse(err);
}

void counters_end(void)
{
}

enum status counters_measure(const struct repeatable *work, struct trace_record *launches,
                             size_t count, struct error *err)
{
    (void)work, (void)launches, (void)count;
    return refuse(err);
}

/* Stands where CUPTI would, in a build without the toolkit. */
#include "worker/measure/tracer.h"

enum status cupti_tracer_open(const struct device *device, enum trace_mode mode,
                              const struct tracer **tracer, struct error *err)
{
    (void)device, (void)mode;
    *tracer = NULL;
    return FAIL(err, WQ_UNAVAILABLE, "warpq was built without CUPTI");
}

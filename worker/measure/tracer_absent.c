/* Stands where CUPTI would, in a build without the toolkit. */
#include "worker/measure/tracer.h"

enum status cupti_tracer_open(const struct device *device, const struct tracer **tracer,
                              struct error *err)
{
    (void)device;
    *tracer = NULL;
    return FAIL(err, WQ_UNAVAILABLE, "warpq was built without CUPTI");
}

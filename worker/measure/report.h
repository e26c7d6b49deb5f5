/* One member's figures for a task, as the daemon receives them. What was not measured is null. */
#ifndef WARPQ_WORKER_MEASURE_REPORT_H
#define WARPQ_WORKER_MEASURE_REPORT_H

#include <jansson.h>

#include "worker/measure/meter.h"

/* After `meter_collect`. `transport` is NULL for a gang of one. */
json_t *report_build(struct meter *meter, int member, const char *transport);

#endif

/* One member's figures for a task, as the daemon receives them. What was not measured is null. */
#ifndef WARPQ_WORKER_MEASURE_REPORT_H
#define WARPQ_WORKER_MEASURE_REPORT_H

#include "worker/measure/meter.h"

/* All of proto/figures.h but the outputs, after `meter_collect`. `transport` is NULL for a gang of
 * one. */
void report_write(FILE *out, struct meter *meter, int member, const char *transport);

#endif

/* The card's hardware counters. They do not all fit one pass, so a kernel must be repeatable.
 * WQ_UNAVAILABLE, with the reason, means that they cannot be had. */
#ifndef WARPQ_WORKER_MEASURE_COUNTERS_H
#define WARPQ_WORKER_MEASURE_COUNTERS_H

#include "worker/measure/tracer.h"

struct repeatable {
    enum status (*rewind)(void *context, struct error *err); /* Both leave the device at rest. */
    enum status (*repeat)(void *context, struct error *err);
    void *context;
};

/* Between these two the card's counters are this process's. Either is harmless when repeated. */
enum status counters_begin(const struct device *device, struct error *err);
void counters_end(void);

/* `launches` are those that the work made before; each gets its counters. */
enum status counters_measure(const struct repeatable *work, struct trace_record *launches,
                             size_t count, struct error *err);

#endif

/* Takes down what one task does. The CPU is timed by the host's clock. A GPU's copies and kernels
 * are timed by the tracer or not at all: the host only knows when it asked for them. */
#ifndef WARPQ_WORKER_MEASURE_METER_H
#define WARPQ_WORKER_MEASURE_METER_H

#include <pthread.h>

#include "proto/plan.h"
#include "worker/measure/advice.h"
#include "worker/measure/counters.h"
#include "worker/measure/timeline.h"

/* One call of an op's code or of a collective. It may launch any number of kernels. */
struct metered_call {
    const struct plan_step *step;
    const char *role; /* NULL for the op's main work; else such as "finish" or "gather". */
    enum stage stage;
    struct cost cost;
    const char *bytes_from;
    const struct compiled_facts *compiled; /* Of a user's kernel. */
    uint64_t start_ns, end_ns;
};

/* What all of a process's meters share. */
struct instruments {
    const struct device *device;
    const struct tracer *tracer;
    struct error refusal; /* Why a GPU has no tracer. */
};

struct meter {
    const struct instruments *instruments;
    struct trace *trace;     /* Until it is collected. */
    struct error unprofiled; /* Why this task's counters were not read. */

    pthread_mutex_t lock; /* Of the next two. */
    struct timeline timeline;
    uint64_t bytes[STAGE_COUNT];
    uint64_t cache_hits, cache_misses;

    struct metered_call *calls;
    size_t call_count;
    struct trace_record *launches; /* In the order of their calls; `tag` is the call's index. */
    size_t launch_count;
    bool muted; /* Calls leave no record for now. */
    bool collected;
};

void instruments_open(struct instruments *instruments, const struct device *device,
                      enum trace_mode mode);

/* Brings the tracer's records to the meters that await them, if there is a tracer. */
void instruments_flush(const struct instruments *instruments);

void meter_open(struct meter *meter, const struct instruments *instruments);

/* Whether copies and kernels are timed. */
bool meter_sees_device(const struct meter *meter);

/* Around a read, a write or the start of a copy, on any thread. */
uint64_t meter_begin_move(struct meter *meter, enum stage stage);
void meter_end_move(struct meter *meter, enum stage stage, uint64_t start_ns, uint64_t bytes);

/* Around a call, on the executor's main thread. A collective's cost is the bytes it receives. */
void meter_begin_call(struct meter *meter, struct metered_call call);
void meter_end_call(struct meter *meter);

/* Whether it has a record of all that was started. */
bool meter_is_complete(const struct meter *meter);

/* Makes the launches and the timeline from those records. Only the first call does anything. */
void meter_collect(struct meter *meter);
struct trace_record *meter_launches_of(const struct meter *meter, size_t call, size_t *count);

/* What a kernel of the call is shown as. `library_name` is empty for one of ours. */
void meter_name_kernel(const struct metered_call *call, const char *library_name,
                       char name[KERNEL_NAME_SIZE]);

/* Takes one that is only zeroed. */
void meter_release(struct meter *meter);

#endif

#include "worker/measure/meter.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"

/* Any other tag is the index of a call. */
#define TAG_COPY UINT32_MAX

void meter_open(struct meter *meter, const struct device *device, enum trace_mode mode)
{
    *meter = (struct meter){.device = device};
    pthread_mutex_init(&meter->lock, NULL);
    if (device->backend == BACKEND_CUDA)
        cupti_tracer_open(device, mode, &meter->tracer, &meter->refusal);
}

static bool host_times_device(const struct meter *meter)
{
    return meter->device->backend == BACKEND_CPU;
}

bool meter_sees_device(const struct meter *meter)
{
    return meter->tracer || host_times_device(meter);
}

static bool is_copy(enum stage stage)
{
    return stage == STAGE_COPY_IN || stage == STAGE_COPY_OUT;
}

uint64_t meter_begin_move(struct meter *meter, enum stage stage)
{
    if (meter->tracer && is_copy(stage))
        meter->tracer->begin(TAG_COPY);
    return clock_steady_ns();
}

void meter_end_move(struct meter *meter, enum stage stage, uint64_t start_ns, uint64_t bytes)
{
    uint64_t end_ns = clock_steady_ns();
    if (meter->tracer && is_copy(stage))
        meter->tracer->end();
    pthread_mutex_lock(&meter->lock);
    meter->bytes[stage] += bytes;
    if (!is_copy(stage) || host_times_device(meter))
        timeline_add(&meter->timeline, stage, start_ns, end_ns);
    pthread_mutex_unlock(&meter->lock);
}

void meter_begin_call(struct meter *meter, struct metered_call call)
{
    if (meter->tracer)
        meter->tracer->begin(meter->call_count);
    call.start_ns = clock_steady_ns();
    *APPEND(meter->calls, meter->call_count) = call;
}

void meter_end_call(struct meter *meter)
{
    struct metered_call *call = &meter->calls[meter->call_count - 1];
    call->end_ns = clock_steady_ns();
    if (meter->tracer)
        meter->tracer->end();
    pthread_mutex_lock(&meter->lock);
    if (call->stage == STAGE_PEER)
        meter->bytes[STAGE_PEER] += (uint64_t)call->cost.bytes;
    if (host_times_device(meter))
        timeline_add(&meter->timeline, call->stage, call->start_ns, call->end_ns);
    pthread_mutex_unlock(&meter->lock);
}

static int compare_launches(const void *left, const void *right)
{
    const struct trace_record *a = left;
    const struct trace_record *b = right;
    if (a->tag != b->tag)
        return a->tag > b->tag ? 1 : -1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

void meter_collect(struct meter *meter)
{
    if (!meter->tracer)
        return;
    size_t count = 0;
    meter->launches = meter->tracer->collect(&count);
    for (size_t i = 0; i < count; i++) {
        const struct trace_record *record = &meter->launches[i];
        if (record->kind == TRACE_KERNEL && record->tag < meter->call_count) {
            timeline_add(&meter->timeline, meter->calls[record->tag].stage, record->start_ns,
                         record->end_ns);
            meter->launches[meter->launch_count++] = *record;
        } else if (record->tag == TAG_COPY) {
            timeline_add(&meter->timeline,
                         record->kind == TRACE_COPY_IN ? STAGE_COPY_IN : STAGE_COPY_OUT,
                         record->start_ns, record->end_ns);
        }
    }
    if (meter->launch_count > 0)
        qsort(meter->launches, meter->launch_count, sizeof *meter->launches, compare_launches);
}

struct trace_record *meter_launches_of(const struct meter *meter, size_t call, size_t *count)
{
    struct trace_record *first = NULL;
    *count = 0;
    for (size_t i = 0; i < meter->launch_count; i++)
        if (meter->launches[i].tag == call && (*count)++ == 0)
            first = &meter->launches[i];
    return first;
}

void meter_clear(struct meter *meter)
{
    for (size_t i = 0; i < meter->launch_count; i++)
        free(meter->launches[i].counters);
    meter->unprofiled = (struct error){0};
    free(meter->timeline.spans);
    free(meter->calls);
    free(meter->launches);
    meter->timeline = (struct timeline){0};
    memset(meter->bytes, 0, sizeof meter->bytes);
    meter->calls = NULL;
    meter->launches = NULL;
    meter->call_count = meter->launch_count = 0;
}

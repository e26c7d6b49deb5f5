#include "worker/measure/meter.h"

#include <stdlib.h>

#include "proto/base.h"
#include "proto/clock.h"

/* Any other tag is the index of a call. */
#define TAG_COPY UINT32_MAX

void instruments_open(struct instruments *instruments, const struct device *device,
                      enum trace_mode mode)
{
    *instruments = (struct instruments){.device = device};
    if (device->backend == BACKEND_CUDA)
        cupti_tracer_open(device, mode, &instruments->tracer, &instruments->refusal);
}

void instruments_flush(const struct instruments *instruments)
{
    if (instruments->tracer)
        instruments->tracer->flush();
}

void meter_open(struct meter *meter, const struct instruments *instruments)
{
    *meter = (struct meter){.instruments = instruments,
                            .trace = instruments->tracer ? instruments->tracer->open() : NULL,
                            .lock = PTHREAD_MUTEX_INITIALIZER};
}

static bool host_times_device(const struct meter *meter)
{
    return meter->instruments->device->backend == BACKEND_CPU;
}

bool meter_sees_device(const struct meter *meter)
{
    return meter->instruments->tracer || host_times_device(meter);
}

static bool is_copy(enum stage stage)
{
    return stage == STAGE_COPY_IN || stage == STAGE_COPY_OUT;
}

uint64_t meter_begin_move(struct meter *meter, enum stage stage)
{
    if (is_copy(stage) && meter->trace)
        meter->instruments->tracer->begin(meter->trace, TAG_COPY);
    return clock_steady_ns();
}

void meter_end_move(struct meter *meter, enum stage stage, uint64_t start_ns, uint64_t bytes)
{
    uint64_t end_ns = clock_steady_ns();
    if (is_copy(stage) && meter->trace)
        meter->instruments->tracer->end();
    pthread_mutex_lock(&meter->lock);
    meter->bytes[stage] += bytes;
    if (!is_copy(stage) || host_times_device(meter))
        timeline_add(&meter->timeline, (struct span){stage, start_ns, end_ns, .bytes = bytes});
    pthread_mutex_unlock(&meter->lock);
}

void meter_begin_call(struct meter *meter, struct metered_call call)
{
    if (meter->muted)
        return;
    if (meter->trace)
        meter->instruments->tracer->begin(meter->trace, meter->call_count);
    call.start_ns = clock_steady_ns();
    *APPEND(meter->calls, meter->call_count) = call;
}

void meter_end_call(struct meter *meter)
{
    if (meter->muted)
        return;
    struct metered_call *call = &meter->calls[meter->call_count - 1];
    call->end_ns = clock_steady_ns();
    if (meter->trace)
        meter->instruments->tracer->end();
    if (call->stage == STAGE_PEER)
        meter->bytes[STAGE_PEER] += (uint64_t)call->cost.bytes;
}

bool meter_is_complete(const struct meter *meter)
{
    return !meter->trace || meter->instruments->tracer->is_complete(meter->trace);
}

static int compare_launches(const void *left, const void *right)
{
    const struct trace_record *a = left;
    const struct trace_record *b = right;
    if (a->tag != b->tag)
        return a->tag > b->tag ? 1 : -1;
    return (a->start_ns > b->start_ns) - (a->start_ns < b->start_ns);
}

static void take_records(struct meter *meter)
{
    size_t count = 0;
    meter->launches = meter->instruments->tracer->close(meter->trace, &count);
    meter->trace = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct trace_record *record = &meter->launches[i];
        enum stage stage = record->kind == TRACE_COPY_IN ? STAGE_COPY_IN : STAGE_COPY_OUT;
        if (record->kind == TRACE_KERNEL && record->tag < meter->call_count)
            meter->launches[meter->launch_count++] = *record;
        else if (record->tag == TAG_COPY)
            timeline_add(&meter->timeline, (struct span){stage, record->start_ns, record->end_ns,
                                                         .bytes = record->bytes});
    }
    if (meter->launch_count > 0)
        qsort(meter->launches, meter->launch_count, sizeof *meter->launches, compare_launches);
}

/* A collective's bytes go with the first of its spans. */
static void add_call_span(struct meter *meter, size_t index, bool is_first, struct span span)
{
    span.call = &meter->calls[index];
    span.stage = span.call->stage;
    if (is_first && span.stage == STAGE_PEER)
        span.bytes = (uint64_t)span.call->cost.bytes;
    timeline_add(&meter->timeline, span);
}

void meter_collect(struct meter *meter)
{
    if (meter->collected)
        return;
    meter->collected = true;
    if (meter->trace)
        take_records(meter);
    for (size_t i = 0; i < meter->launch_count; i++) {
        const struct trace_record *launch = &meter->launches[i];
        add_call_span(meter, launch->tag, i == 0 || launch[-1].tag != launch->tag,
                      (struct span){.start_ns = launch->start_ns,
                                    .end_ns = launch->end_ns,
                                    .library_name = launch->library_name});
    }
    for (size_t i = 0; i < meter->call_count && host_times_device(meter); i++)
        add_call_span(meter, i, true,
                      (struct span){.start_ns = meter->calls[i].start_ns,
                                    .end_ns = meter->calls[i].end_ns,
                                    .library_name = ""});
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

void meter_name_kernel(const struct metered_call *call, const char *library_name,
                       char name[KERNEL_NAME_SIZE])
{
    if (call->compiled)
        text_copy(name, KERNEL_NAME_SIZE, call->compiled->name);
    else if (*library_name)
        text_copy(name, KERNEL_NAME_SIZE, library_name);
    else
        snprintf(name, KERNEL_NAME_SIZE, "%s%s%s", call->step->op->name, call->role ? "_" : "",
                 call->role ? call->role : "");
}

void meter_release(struct meter *meter)
{
    if (meter->trace)
        take_records(meter);
    for (size_t i = 0; i < meter->launch_count; i++)
        free(meter->launches[i].counters);
    free(meter->timeline.spans);
    free(meter->calls);
    free(meter->launches);
}

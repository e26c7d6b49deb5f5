/* CUPTI's activity records. Each names the driver's call that caused it, and a callback notes which
 * trace each call is for. So a trace knows how many records it is owed, and no flush need be
 * forced, which would lose those of kernels that are still running and cost the next launch 0.2 ms.
 */
#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "worker/measure/occupancy.h"
#include "worker/measure/symbol.h"

/* Each thread that touches CUDA takes a buffer after every flush, so they are kept small. */
#define BUFFER_BYTES KIB(16)

struct tagged_call {
    uint32_t call;
    uint64_t tag;
};

struct trace {
    struct trace *next;
    struct tagged_call *calls; /* In the order of their numbers. */
    struct trace_record *records;
    size_t call_count, record_count;
    _Atomic size_t owed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Of all traces. */
static struct trace *traces;
static CUpti_ActivityKind kernel_kind;

static _Thread_local struct {
    struct trace *trace;
    uint64_t tag;
} current;

/* The numbers wrap, but not within one trace. */
static int compare_calls(const void *left, const void *right)
{
    return (int32_t)(((const struct tagged_call *)left)->call -
                     ((const struct tagged_call *)right)->call);
}

static void CUPTIAPI note_call(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *data)
{
    (void)user, (void)domain, (void)id;
    const CUpti_CallbackData *call = data;
    struct trace *trace = current.trace;
    if (!trace || call->callbackSite != CUPTI_API_ENTER)
        return;
    struct tagged_call tagged = {call->correlationId, current.tag};
    pthread_mutex_lock(&lock);
    struct tagged_call *at = APPEND(trace->calls, trace->call_count);
    for (; at > trace->calls && compare_calls(&tagged, at - 1) < 0; at--)
        at[0] = at[-1];
    *at = tagged;
    trace->owed++;
    pthread_mutex_unlock(&lock);
}

/* A new record, with its tag, in the trace that awaits it. NULL if none does, or if CUPTI could not
 * time it. */
static struct trace_record *file_record(uint32_t call, uint64_t start_ns, uint64_t end_ns)
{
    for (struct trace *trace = traces; trace; trace = trace->next) {
        const struct tagged_call *tagged =
            trace->owed == 0 ? NULL
                             : bsearch(&(struct tagged_call){.call = call}, trace->calls,
                                       trace->call_count, sizeof *tagged, compare_calls);
        if (!tagged)
            continue;
        trace->owed--;
        if (start_ns == 0 || end_ns < start_ns)
            return NULL;
        struct trace_record *record = APPEND(trace->records, trace->record_count);
        *record = (struct trace_record){.tag = tagged->tag, .start_ns = start_ns, .end_ns = end_ns};
        return record;
    }
    return NULL;
}

/* Later versions of these records only add fields at the end. */
static void note_kernel(const CUpti_ActivityKernel9 *kernel)
{
    struct trace_record *record = file_record(kernel->correlationId, kernel->start, kernel->end);
    if (!record)
        return;
    *record = (struct trace_record){
        .kind = TRACE_KERNEL,
        .tag = record->tag,
        .start_ns = kernel->start,
        .end_ns = kernel->end,
        .shape = {.grid = {kernel->gridX, kernel->gridY, kernel->gridZ},
                  .block = {kernel->blockX, kernel->blockY, kernel->blockZ},
                  .registers = kernel->registersPerThread,
                  .shared_bytes = kernel->staticSharedMemory + kernel->dynamicSharedMemory,
                  .local_bytes = (int)kernel->localMemoryPerThread,
                  .cooperative =
                      kernel->launchType == CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE}};
    occupancy_compute(&record->shape, kernel->isSharedMemoryCarveoutRequested
                                          ? kernel->sharedMemoryCarveoutRequested
                                          : -1);
    static const char ours[] = "_ZN5warpq";
    if (kernel->name && strncmp(kernel->name, ours, sizeof ours - 1) != 0) {
        char *name = symbol_name(kernel->name);
        text_copy(record->library_name, sizeof record->library_name, name);
        free(name);
    }
}

static void note_copy(const CUpti_ActivityMemcpy5 *copy)
{
    struct trace_record *record = file_record(copy->correlationId, copy->start, copy->end);
    if (!record)
        return;
    record->kind =
        copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD ? TRACE_COPY_IN : TRACE_COPY_OUT;
    record->bytes = copy->bytes;
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *max_records)
{
    *buffer = alloc_zeroed(1, BUFFER_BYTES);
    *size = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    (void)context, (void)stream, (void)size;
    CUpti_Activity *activity = NULL;
    while (cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) {
        pthread_mutex_lock(&lock);
        if (activity->kind == kernel_kind)
            note_kernel((const void *)activity);
        else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
            note_copy((const void *)activity);
        pthread_mutex_unlock(&lock);
    }
    free(buffer);
}

static struct trace **link_to(const struct trace *trace)
{
    struct trace **link = &traces;
    while (*link != trace)
        link = &(*link)->next;
    return link;
}

static struct trace *open_trace(void)
{
    struct trace *trace = NEW(struct trace);
    pthread_mutex_lock(&lock);
    *link_to(NULL) = trace;
    pthread_mutex_unlock(&lock);
    return trace;
}

static struct trace_record *close_trace(struct trace *trace, size_t *count)
{
    pthread_mutex_lock(&lock);
    *link_to(trace) = trace->next;
    pthread_mutex_unlock(&lock);
    struct trace_record *records = trace->records;
    *count = trace->record_count;
    free(trace->calls);
    free(trace);
    return records;
}

static void flush(void)
{
    cuptiActivityFlushAll(0);
}

static bool is_complete(const struct trace *trace)
{
    return trace->owed == 0;
}

static void begin(struct trace *trace, uint64_t tag)
{
    current.trace = trace;
    current.tag = tag;
}

static void end(void)
{
    current.trace = NULL;
}

static void pause_kernels(bool paused)
{
    (paused ? cuptiActivityDisable : cuptiActivityEnable)(kernel_kind);
}

static enum status from_cupti(CUptiResult result, struct error *err)
{
    if (result == CUPTI_SUCCESS)
        return WQ_OK;
    const char *reason = "unknown error";
    cuptiGetResultString(result, &reason);
    return FAIL(err, WQ_UNAVAILABLE, "CUPTI refused to trace: %s", reason);
}

/* Every version of the calls that leave a record. */
static enum status hear_calls(CUpti_SubscriberHandle subscriber, struct error *err)
{
    static const char *const starts[] = {"cuLaunchKernel", "cuLaunchCooperativeKernel", "cuMemcpy"};
    for (uint32_t id = 1; id < CUPTI_DRIVER_TRACE_CBID_SIZE; id++) {
        const char *name = "";
        if (cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS)
            continue;
        for (size_t i = 0; i < COUNT_OF(starts); i++)
            if (strncmp(name, starts[i], strlen(starts[i])) == 0)
                TRY(from_cupti(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id),
                               err));
    }
    return WQ_OK;
}

enum status cupti_tracer_open(const struct device *device, enum trace_mode mode,
                              const struct tracer **tracer, struct error *err)
{
    static const struct tracer cupti = {.open = open_trace,
                                        .begin = begin,
                                        .end = end,
                                        .pause = pause_kernels,
                                        .flush = flush,
                                        .is_complete = is_complete,
                                        .close = close_trace};
    kernel_kind =
        mode == TRACE_SERIAL ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    TRY(occupancy_learn_device(device->gpu.ordinal, err));

    /* Subscribing is how a client claims CUPTI, and learns that another tool already has. */
    CUpti_SubscriberHandle subscriber = NULL;
    TRY(from_cupti(cuptiSubscribe(&subscriber, note_call, NULL), err));
#if CUPTI_API_VERSION >= 22
    /* With one buffer for all threads, a flush does not close it, and records come much later. */
    TRY(from_cupti(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER,
                                             &(size_t){1}, &(uint8_t){1}),
                   err));
#endif
    TRY(hear_calls(subscriber, err));
    TRY(from_cupti(cuptiActivityRegisterTimestampCallback(clock_steady_ns), err));
    TRY(from_cupti(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer), err));
    TRY(from_cupti(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY), err));
    TRY(from_cupti(cuptiActivityEnable(kernel_kind), err));
    *tracer = &cupti;
    return WQ_OK;
}

/* CUPTI's activity records. Each names the API call that caused it, and a separate record ties
 * that call to our tag. They come in any order and on any thread, so `collect` joins them. */
#include <cupti.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "worker/measure/occupancy.h"
#include "worker/measure/symbol.h"

/* Each thread that touches CUDA takes a buffer after every flush, so they are kept small. */
#define BUFFER_BYTES KIB(64)
#define TAG_KIND CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0

struct tagged_call {
    uint64_t call, tag;
};

static struct pending {
    struct trace_record *records; /* Until the join, `tag` holds the API call. */
    struct tagged_call *calls;
    size_t record_count, call_count;
} pending;
static pthread_mutex_t pending_lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_ActivityKind kernel_kind;

/* Later versions of these records only add fields at the end. */
static void note_kernel(const CUpti_ActivityKernel9 *kernel)
{
    struct trace_record *record = APPEND(pending.records, pending.record_count);
    *record = (struct trace_record){
        .kind = TRACE_KERNEL,
        .tag = kernel->correlationId,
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
    bool in = copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
    if (in || copy->copyKind == CUPTI_ACTIVITY_MEMCPY_KIND_DTOH)
        *APPEND(pending.records, pending.record_count) =
            (struct trace_record){.kind = in ? TRACE_COPY_IN : TRACE_COPY_OUT,
                                  .tag = copy->correlationId,
                                  .start_ns = copy->start,
                                  .end_ns = copy->end};
}

static void note_tag(const CUpti_ActivityExternalCorrelation *tie)
{
    *APPEND(pending.calls, pending.call_count) =
        (struct tagged_call){tie->correlationId, tie->externalId};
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
    pthread_mutex_lock(&pending_lock);
    CUpti_Activity *activity = NULL;
    while (cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS) {
        if (activity->kind == kernel_kind)
            note_kernel((const void *)activity);
        else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
            note_copy((const void *)activity);
        else if (activity->kind == CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION)
            note_tag((const void *)activity);
    }
    pthread_mutex_unlock(&pending_lock);
    free(buffer);
}

static int compare_calls(const void *left, const void *right)
{
    const struct tagged_call *a = left;
    const struct tagged_call *b = right;
    return (a->call > b->call) - (a->call < b->call);
}

static struct trace_record *collect(size_t *count)
{
    cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    pthread_mutex_lock(&pending_lock);
    struct pending taken = pending;
    pending = (struct pending){0};
    pthread_mutex_unlock(&pending_lock);

    *count = 0;
    if (!taken.calls)
        return taken.records;
    qsort(taken.calls, taken.call_count, sizeof *taken.calls, compare_calls);
    for (size_t i = 0; i < taken.record_count; i++) {
        struct tagged_call key = {.call = taken.records[i].tag};
        const struct tagged_call *call =
            bsearch(&key, taken.calls, taken.call_count, sizeof key, compare_calls);
        /* A record that CUPTI could not time has zeros for its times. */
        if (call && taken.records[i].start_ns &&
            taken.records[i].end_ns >= taken.records[i].start_ns) {
            taken.records[*count] = taken.records[i];
            taken.records[(*count)++].tag = call->tag;
        }
    }
    free(taken.calls);
    return taken.records;
}

static void begin(uint64_t tag)
{
    cuptiActivityPushExternalCorrelationId(TAG_KIND, tag);
}

static void end(void)
{
    uint64_t tag = 0;
    cuptiActivityPopExternalCorrelationId(TAG_KIND, &tag);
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

static void CUPTIAPI ignore_callback(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                     const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

enum status cupti_tracer_open(const struct device *device, enum trace_mode mode,
                              const struct tracer **tracer, struct error *err)
{
    static const struct tracer cupti = {
        .begin = begin, .end = end, .pause = pause_kernels, .collect = collect};
    kernel_kind =
        mode == TRACE_SERIAL ? CUPTI_ACTIVITY_KIND_KERNEL : CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    /* CUPTI ties a tag only to API calls that it is recording. */
    const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION,
                                        CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                                        CUPTI_ACTIVITY_KIND_MEMCPY, kernel_kind};
    TRY(occupancy_learn_device(device->gpu.ordinal, err));

    /* Subscribing is how a client claims CUPTI, and learns that another tool already has. */
    CUpti_SubscriberHandle subscriber = NULL;
    TRY(from_cupti(cuptiSubscribe(&subscriber, ignore_callback, NULL), err));
    TRY(from_cupti(cuptiActivityRegisterTimestampCallback(clock_steady_ns), err));
    TRY(from_cupti(cuptiActivityRegisterCallbacks(lend_buffer, take_buffer), err));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        TRY(from_cupti(cuptiActivityEnable(kinds[i]), err));
    *tracer = &cupti;
    return WQ_OK;
}

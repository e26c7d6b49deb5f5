/* CUPTI's range profiler, with a range for each kernel and the passes repeated by us: its own way
 * of repeating would save and restore all device memory. */
#include "worker/measure/counters.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <math.h>
#include <stdlib.h>

#include "kernels/device/cuda/driver.h"
#include "proto/base.h"

enum { MAX_PASSES = 32, MAX_KERNELS_IN_CALL = 16 };

/* Every call of this API takes one struct, which begins with its own size. */
#define PARAMS(type, ...) ((type){.structSize = type##_STRUCT_SIZE, __VA_ARGS__})

static const char *const metric_names[COUNTER_COUNT] = {
    [COUNTER_WARPS_ACTIVE_PERCENT] = "sm__warps_active.avg.pct_of_peak_sustained_active",
    [COUNTER_ISSUE_PERCENT] = "smsp__issue_active.avg.pct_of_peak_sustained_elapsed",
    [COUNTER_THREADS_PER_WARP] = "smsp__thread_inst_executed_per_inst_executed.ratio",
    [COUNTER_WORKING_THREADS_PER_WARP] =
        "smsp__thread_inst_executed_pred_on_per_inst_executed.ratio",
    [COUNTER_DRAM_BYTES] = "dram__bytes.sum",
    [COUNTER_DRAM_READ_BYTES] = "dram__bytes_read.sum",
    [COUNTER_DRAM_WRITE_BYTES] = "dram__bytes_write.sum",
    [COUNTER_LOAD_SECTORS] = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    [COUNTER_LOAD_REQUESTS] = "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    [COUNTER_STORE_SECTORS] = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    [COUNTER_STORE_REQUESTS] = "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    [COUNTER_BANK_CONFLICTS] = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    [COUNTER_SHARED_WAVEFRONTS] = "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
};

static struct profiler {
    /* Made once. */
    CUpti_Profiler_Host_Object *host;
    const char *names[COUNTER_COUNT]; /* Those that this chip has, */
    size_t counters[COUNTER_COUNT];   /* and which each is. */
    size_t count;
    uint8_t *config;
    size_t config_bytes;

    CUpti_RangeProfiler_Object *session;
    uint8_t *image; /* Where its counts arrive. */
    size_t image_bytes;
} profiler;

static enum status from_cupti(CUptiResult result, struct error *err)
{
    if (result == CUPTI_SUCCESS)
        return WQ_OK;
    const char *reason = "unknown error";
    cuptiGetResultString(result, &reason);
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        return FAIL(err, WQ_UNAVAILABLE,
                    "the driver denies its counters to the worker's user (%s); the nvidia module's "
                    "NVreg_RestrictProfilingToAdminUsers=0 allows them",
                    reason);
    return FAIL(err, WQ_UNAVAILABLE, "CUPTI cannot read this card's counters: %s", reason);
}

static enum status open_host(const struct device *device, struct error *err)
{
    TRY(from_cupti(
        cuptiProfilerInitialize(&PARAMS(CUpti_Profiler_Initialize_Params, .pPriv = NULL)), err));
    CUpti_Device_GetChipName_Params chip =
        PARAMS(CUpti_Device_GetChipName_Params, .deviceIndex = (size_t)device->gpu.ordinal);
    TRY(from_cupti(cuptiDeviceGetChipName(&chip), err));
    CUpti_Profiler_Host_Initialize_Params host =
        PARAMS(CUpti_Profiler_Host_Initialize_Params,
               .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER, .pChipName = chip.pChipName);
    TRY(from_cupti(cuptiProfilerHostInitialize(&host), err));
    profiler.host = host.pHostObject;
    for (size_t c = 0; c < COUNTER_COUNT; c++) {
        if (cuptiProfilerHostGetMetricProperties(&PARAMS(
                CUpti_Profiler_Host_GetMetricProperties_Params, .pHostObject = profiler.host,
                .pMetricName = metric_names[c])) != CUPTI_SUCCESS)
            continue;
        profiler.names[profiler.count] = metric_names[c];
        profiler.counters[profiler.count++] = c;
    }
    return WQ_OK;
}

/* Only metrics that are added in one call share a pass. */
static enum status make_config(struct error *err)
{
    TRY(from_cupti(cuptiProfilerHostConfigAddMetrics(&PARAMS(
                       CUpti_Profiler_Host_ConfigAddMetrics_Params, .pHostObject = profiler.host,
                       .ppMetricNames = profiler.names, .numMetrics = profiler.count)),
                   err));
    CUpti_Profiler_Host_GetConfigImageSize_Params size =
        PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, .pHostObject = profiler.host);
    TRY(from_cupti(cuptiProfilerHostGetConfigImageSize(&size), err));
    free(profiler.config);
    profiler.config = alloc_zeroed(size.configImageSize, 1);
    TRY(from_cupti(cuptiProfilerHostGetConfigImage(&PARAMS(
                       CUpti_Profiler_Host_GetConfigImage_Params, .pHostObject = profiler.host,
                       .configImageSize = size.configImageSize, .pConfigImage = profiler.config)),
                   err));
    profiler.config_bytes = size.configImageSize;
    return WQ_OK;
}

static enum status clear_image(struct error *err)
{
    return from_cupti(cuptiRangeProfilerCounterDataImageInitialize(&PARAMS(
                          CUpti_RangeProfiler_CounterDataImage_Initialize_Params,
                          .pRangeProfilerObject = profiler.session,
                          .counterDataSize = profiler.image_bytes, .pCounterData = profiler.image)),
                      err);
}

/* Once a session: the first pass after it takes a fifth of a second. Yet a session ends with its
 * job, since it denies the counters to other processes and slows the plain passes of this one. */
static enum status configure(struct error *err)
{
    CUpti_RangeProfiler_GetCounterDataSize_Params size = PARAMS(
        CUpti_RangeProfiler_GetCounterDataSize_Params, .pRangeProfilerObject = profiler.session,
        .pMetricNames = profiler.names, .numMetrics = profiler.count,
        .maxNumOfRanges = MAX_KERNELS_IN_CALL, .maxNumRangeTreeNodes = MAX_KERNELS_IN_CALL);
    TRY(from_cupti(cuptiRangeProfilerGetCounterDataSize(&size), err));
    profiler.image = alloc_zeroed(size.counterDataSize, 1);
    profiler.image_bytes = size.counterDataSize;
    TRY(clear_image(err));
    return from_cupti(
        cuptiRangeProfilerSetConfig(
            &PARAMS(CUpti_RangeProfiler_SetConfig_Params, .pRangeProfilerObject = profiler.session,
                    .configSize = profiler.config_bytes, .pConfig = profiler.config,
                    .counterDataImageSize = profiler.image_bytes,
                    .pCounterDataImage = profiler.image, .range = CUPTI_AutoRange,
                    .replayMode = CUPTI_UserReplay, .maxRangesPerPass = MAX_KERNELS_IN_CALL,
                    .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1)),
        err);
}

enum status counters_begin(const struct device *device, struct error *err)
{
    if (profiler.session)
        return WQ_OK;
    if (!profiler.host)
        TRY(open_host(device, err));
    if (!profiler.config_bytes)
        TRY(make_config(err));
    CUpti_RangeProfiler_Enable_Params enable =
        PARAMS(CUpti_RangeProfiler_Enable_Params, .ctx = NULL);
    TRY(from_driver(cuda_driver.cuCtxGetCurrent(&enable.ctx), "find the context", err));
    TRY(from_cupti(cuptiRangeProfilerEnable(&enable), err));
    profiler.session = enable.pRangeProfilerObject;
    return configure(err);
}

void counters_end(void)
{
    if (profiler.session)
        cuptiRangeProfilerDisable(
            &PARAMS(CUpti_RangeProfiler_Disable_Params, .pRangeProfilerObject = profiler.session));
    free(profiler.image);
    profiler.session = NULL;
    profiler.image = NULL;
}

static enum status run_passes(const struct repeatable *work, struct error *err)
{
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        TRY(work->rewind(work->context, err));
        TRY(from_cupti(cuptiRangeProfilerStart(&PARAMS(CUpti_RangeProfiler_Start_Params,
                                                       .pRangeProfilerObject = profiler.session)),
                       err));
        enum status status = work->repeat(work->context, err);
        CUpti_RangeProfiler_Stop_Params stop =
            PARAMS(CUpti_RangeProfiler_Stop_Params, .pRangeProfilerObject = profiler.session);
        CUptiResult stopped = cuptiRangeProfilerStop(&stop);
        /* The same launch has succeeded before, so short of a fault it is the profiler that fails.
         */
        if (status != WQ_OK)
            return status == WQ_KERNEL_FAULT ? status : (err->status = WQ_UNAVAILABLE);
        TRY(from_cupti(stopped, err));
        if (stop.isAllPassSubmitted)
            return from_cupti(
                cuptiRangeProfilerDecodeData(&PARAMS(CUpti_RangeProfiler_DecodeData_Params,
                                                     .pRangeProfilerObject = profiler.session)),
                err);
    }
    return FAIL(err, WQ_UNAVAILABLE, "CUPTI wanted more than %d passes", MAX_PASSES);
}

static enum status evaluate(struct trace_record *launches, size_t count, struct error *err)
{
    CUpti_RangeProfiler_GetCounterDataInfo_Params info =
        PARAMS(CUpti_RangeProfiler_GetCounterDataInfo_Params, .pCounterDataImage = profiler.image,
               .counterDataImageSize = profiler.image_bytes);
    TRY(from_cupti(cuptiRangeProfilerGetCounterDataInfo(&info), err));
    if (info.numTotalRanges != count)
        return FAIL(err, WQ_UNAVAILABLE, "CUPTI counted %zu kernels where the plain pass had %zu",
                    info.numTotalRanges, count);
    for (size_t i = 0; i < count; i++) {
        double values[COUNTER_COUNT] = {0};
        TRY(from_cupti(
            cuptiProfilerHostEvaluateToGpuValues(&PARAMS(
                CUpti_Profiler_Host_EvaluateToGpuValues_Params, .pHostObject = profiler.host,
                .pCounterDataImage = profiler.image, .counterDataImageSize = profiler.image_bytes,
                .rangeIndex = i, .ppMetricNames = profiler.names, .numMetrics = profiler.count,
                .pMetricValues = values)),
            err));
        double *counters = launches[i].counters = alloc_zeroed(COUNTER_COUNT, sizeof *counters);
        for (size_t c = 0; c < COUNTER_COUNT; c++)
            counters[c] = NAN;
        for (size_t m = 0; m < profiler.count; m++)
            counters[profiler.counters[m]] = values[m];
    }
    return WQ_OK;
}

enum status counters_measure(const struct repeatable *work, struct trace_record *launches,
                             size_t count, struct error *err)
{
    TRY(clear_image(err));
    TRY(run_passes(work, err));
    return evaluate(launches, count, err);
}

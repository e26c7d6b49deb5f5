/* Preloaded, it answers as CUPTI does where the driver keeps its counters for administrators. */
#include <cupti_range_profiler.h>

CUptiResult CUPTIAPI cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params *pParams)
{
    (void)pParams;
    return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
}

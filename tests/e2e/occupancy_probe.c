/* Loaded into a worker through CUDA_INJECTION64_PATH. For every kernel launched, it appends to
 * $PROBE_OUTPUT: threads a block, shared bytes, the driver's blocks an SM, and an SM's warps. */
#include <cuda.h>
#include <cupti.h>
#include <stdio.h>
#include <stdlib.h>

static void probe(CUfunction kernel, unsigned threads, unsigned dynamic_bytes)
{
    /* The runtime may launch by a handle that belongs to no context. */
    int static_bytes = 0;
    if (cuFuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel) !=
        CUDA_SUCCESS) {
        cuKernelGetFunction(&kernel, (CUkernel)kernel);
        cuFuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, kernel);
    }
    int blocks = -1;
    int sm_threads = 0;
    CUdevice device = 0;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, (int)threads, dynamic_bytes);
    cuCtxGetDevice(&device);
    cuDeviceGetAttribute(&sm_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, device);
    FILE *out = fopen(getenv("PROBE_OUTPUT"), "ae");
    if (!out)
        abort();
    fprintf(out, "%u %u %d %d\n", threads, (unsigned)static_bytes + dynamic_bytes, blocks,
            sm_threads / 32);
    fclose(out);
}

static void CUPTIAPI on_launch(void *user, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                               const void *data)
{
    (void)user, (void)domain;
    const CUpti_CallbackData *call = data;
    if (call->callbackSite != CUPTI_API_EXIT)
        return;
    if (id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx) {
        const cuLaunchKernelEx_params *launch = call->functionParams;
        const CUlaunchConfig *config = launch->config;
        probe(launch->f, config->blockDimX * config->blockDimY * config->blockDimZ,
              config->sharedMemBytes);
    } else { /* The other two begin alike. */
        const cuLaunchCooperativeKernel_params *launch = call->functionParams;
        probe(launch->f, launch->blockDimX * launch->blockDimY * launch->blockDimZ,
              launch->sharedMemBytes);
    }
}

int InitializeInjection(void);

int InitializeInjection(void)
{
    static const CUpti_CallbackId launches[] = {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
                                                CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx,
                                                CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel};
    CUpti_SubscriberHandle subscriber = NULL;
    cuptiSubscribe(&subscriber, on_launch, NULL);
    for (size_t i = 0; i < sizeof launches / sizeof *launches; i++)
        cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, launches[i]);
    return 1;
}

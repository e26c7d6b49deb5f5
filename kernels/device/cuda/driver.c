#include "kernels/device/cuda/driver.h"

#include <dlfcn.h>

#include "kernels/device/cuda/device.h"

/* After expansion, since cuda.h renames some calls to their latest version. */
#define QUOTE(call) #call

struct cuda_driver cuda_driver;

enum status cuda_driver_open(struct error *err)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY);
    bool complete = library != NULL;
#define X(call) complete = complete && (cuda_driver.call = dlsym(library, QUOTE(call))) != NULL;
    DRIVER_CALLS(X)
#undef X
    return complete ? WQ_OK : FAIL(err, WQ_UNAVAILABLE, "cannot use the driver: %s", dlerror());
}

enum status from_driver(CUresult result, const char *what, struct error *err)
{
    /* The runtime gives its errors the driver's numbers. */
    return from_cuda((cudaError_t)result, what, err);
}

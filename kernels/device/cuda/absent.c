/* Stands where the CUDA back end would, in a build without the toolkit. */
#include "kernels/device.h"

enum status cuda_device_count(int *count, struct error *err)
{
    *count = 0;
    return FAIL(err, WQ_UNAVAILABLE, "warpq was built without the CUDA toolkit");
}

enum status cuda_device_list(struct gpu_list *list, struct error *err)
{
    return cuda_device_count(&list->count, err);
}

enum status cuda_device_open(int ordinal, int lanes, struct device **device, struct error *err)
{
    (void)ordinal, (void)lanes;
    int count = 0;
    *device = NULL;
    return cuda_device_count(&count, err);
}

/* CUB with nothing around it, on float32, for ctypes. Each returns CUDA's error code. */
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

extern "C" int peer_sort(void *scratch, size_t bytes, const float *x, float *out, int count)
{
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, x, out, count);
}

extern "C" int peer_scan(void *scratch, size_t bytes, const float *x, float *out, int count)
{
    return cub::DeviceScan::InclusiveSum(scratch, bytes, x, out, count);
}

/* 256 bins from 0 to 1. */
extern "C" int peer_histogram(void *scratch, size_t bytes, const float *x, int *out, int count)
{
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, x, out, 257, 0.0F, 1.0F, count);
}

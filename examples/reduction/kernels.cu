/* The sum of n integers, where n is a multiple of 1,024. Both kernels take blocks of 256 threads.
 */

/* A tree in shared memory, as one might first write it. At each level the elements that a warp adds
 * lie twice as far apart, so ever more of them fall in one bank. And each thread has only one load
 * in flight, which is too little to keep the memory busy. */
__global__ void slow(const int *x, unsigned long long *sum, int n)
{
    __shared__ long long part[256];
    int t = threadIdx.x;
    part[t] = x[blockIdx.x * 256 + t];
    for (int step = 1; step < blockDim.x; step *= 2) {
        __syncthreads();
        int at = 2 * step * t;
        if (at < 256)
            part[at] += part[at + step];
    }
    if (t == 0)
        atomicAdd(sum, part[0]);
}

/* Nearly all the adding is done in registers, 16 bytes a load, by a grid that strides over the
 * array. Only then do a warp's threads combine, by shuffles, with no shared memory or barrier. */
__global__ void fast(const int4 *x, unsigned long long *sum, int n)
{
    long long own = 0;
#pragma unroll 4
    for (int i = blockIdx.x * 256 + threadIdx.x; i < n / 4; i += gridDim.x * 256) {
        int4 four = x[i];
        own += (long long)four.x + four.y + four.z + four.w;
    }
    for (int step = 16; step > 0; step /= 2)
        own += __shfl_down_sync(~0u, own, step);
    if (threadIdx.x % 32 == 0)
        atomicAdd(sum, own);
}

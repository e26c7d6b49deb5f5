/* y = a x, for any grid. It does almost no arithmetic, so its speed is that of the memory, once
 * enough loads are under way. More threads give more of them, and so does unrolling. */
#ifndef UNROLL
#define UNROLL 1
#endif

__global__ void scale(const float *__restrict__ x, float *__restrict__ y, float a, int n)
{
    int stride = gridDim.x * blockDim.x;
#pragma unroll 1
    for (long first = blockIdx.x * blockDim.x + threadIdx.x; first < n; first += UNROLL * stride) {
        float held[UNROLL];
        for (int k = 0; k < UNROLL; k++)
            held[k] = first + k * stride < n ? x[first + k * stride] : 0;
        for (int k = 0; k < UNROLL; k++)
            if (first + k * stride < n)
                y[first + k * stride] = a * held[k];
    }
}

/* The product of two n x n matrices, where n is a multiple of 64. */

/* A thread for each element. threadIdx.x picks the row, so a warp's 32 loads from `a` lie a whole
 * row apart, in 32 sectors. And each value that is loaded serves one multiplication. */
__global__ void slow(const float *a, const float *b, float *c, int n)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    int column = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; k++)
        sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

/* A block of 16 x 16 threads makes 64 x 64 elements, from slices of `a` and `b` that it loads along
 * their rows into shared memory: a value from global memory serves 64 multiplications. Each thread
 * keeps 4 x 4 sums in registers, so a value from shared memory serves four. */
__global__ void __launch_bounds__(256, 4) fast(const float *a, const float *b, float *c, int n)
{
    __shared__ float4 a_slice[64][8];
    __shared__ float4 b_slice[32][16];
    int top = blockIdx.y * 64;
    int left = blockIdx.x * 64;
    float4 sums[4] = {};
    for (int k = 0; k < n; k += 32) {
        for (int i = threadIdx.y * 16 + threadIdx.x, turn = 0; turn < 2; i += 256, turn++) {
            a_slice[i / 8][i % 8] = *(const float4 *)&a[(top + i / 8) * n + k + i % 8 * 4];
            b_slice[i / 16][i % 16] = *(const float4 *)&b[(k + i / 16) * n + left + i % 16 * 4];
        }
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 32; j++) {
            float4 from_b = b_slice[j][threadIdx.x];
#pragma unroll
            for (int r = 0; r < 4; r++) {
                float from_a = ((const float *)a_slice[threadIdx.y * 4 + r])[j];
                sums[r].x += from_a * from_b.x;
                sums[r].y += from_a * from_b.y;
                sums[r].z += from_a * from_b.z;
                sums[r].w += from_a * from_b.w;
            }
        }
        __syncthreads();
    }
    for (int r = 0; r < 4; r++)
        *(float4 *)&c[(top + threadIdx.y * 4 + r) * n + left + threadIdx.x * 4] = sums[r];
}

/* The transpose of an n x n matrix, where n is a multiple of 32. It does no arithmetic, so a copy's
 * speed is its limit. */

/* A warp reads 32 neighbours of a row, which is one stretch of memory, but writes them down a
 * column. Each 4-byte store then costs a sector of 32 bytes. */
__global__ void slow(const float *in, float *out, int n)
{
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    out[column * n + row] = in[row * n + column];
}

/* A block turns a tile of 32 x 32 in shared memory, so that it both reads and writes along rows.
 * With PAD 0, a column of the tile lies in one bank, and a warp reads it in 32 turns. With PAD 1 it
 * lies across all 32 banks. */
template <int PAD> __global__ void tiled(const float *in, float *out, int n)
{
    __shared__ float tile[32][32 + PAD];
    int left = blockIdx.y * 32;
    int top = blockIdx.x * 32;
    for (int i = 0; i < 32; i += 4)
        tile[threadIdx.y + i][threadIdx.x] = in[(top + threadIdx.y + i) * n + left + threadIdx.x];
    __syncthreads();
    for (int i = 0; i < 32; i += 4)
        out[(left + threadIdx.y + i) * n + top + threadIdx.x] = tile[threadIdx.x][threadIdx.y + i];
}

/* The input holds 0, 1, 2 and on, so its transpose can be written down without reading it. */
__global__ void answer(float *out, int n)
{
    int column = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y;
    out[row * n + column] = column * n + row;
}

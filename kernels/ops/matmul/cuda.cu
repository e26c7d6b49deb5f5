/* A tiled product of integers. Sums are unsigned, so they wrap as NumPy's do. */
#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/matmul/matmul.h"
}

namespace warpq
{

/* A block of SIDE x SIDE threads makes a tile; each thread keeps EACH x EACH sums in registers. */
constexpr int SIDE = 16;
constexpr int EACH = 4;
constexpr int TILE = SIDE * EACH;

struct Extents {
    uint64_t rows, inner, columns;
    bool adds;
};

template <class T, class Out>
__global__ void __launch_bounds__(SIDE *SIDE) matmul(const T *a, const T *b, Out *out, Extents size)
{
    using Sum = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    __shared__ Sum a_tile[TILE][SIDE];
    __shared__ Sum b_tile[SIDE][TILE];
    uint64_t tiles_across = (size.columns + TILE - 1) / TILE;
    uint64_t row = blockIdx.x / tiles_across * TILE + threadIdx.y;
    uint64_t column = blockIdx.x % tiles_across * TILE + threadIdx.x;

    Sum sums[EACH][EACH] = {};
    for (uint64_t k = 0; k < size.inner; k += SIDE) {
#pragma unroll
        for (int e = 0; e < EACH; e++) {
            uint64_t r = row + e * SIDE, c = column + e * SIDE;
            uint64_t a_k = k + threadIdx.x, b_k = k + threadIdx.y;
            a_tile[threadIdx.y + e * SIDE][threadIdx.x] =
                r < size.rows && a_k < size.inner ? Sum(a[r * size.inner + a_k]) : 0;
            b_tile[threadIdx.y][threadIdx.x + e * SIDE] =
                c < size.columns && b_k < size.inner ? Sum(b[b_k * size.columns + c]) : 0;
        }
        __syncthreads();
#pragma unroll
        for (int d = 0; d < SIDE; d++)
#pragma unroll
            for (int e = 0; e < EACH * EACH; e++)
                sums[e / EACH][e % EACH] += a_tile[threadIdx.y + e / EACH * SIDE][d] *
                                            b_tile[d][threadIdx.x + e % EACH * SIDE];
        __syncthreads();
    }
#pragma unroll
    for (int e = 0; e < EACH * EACH; e++) {
        uint64_t r = row + e / EACH * SIDE, c = column + e % EACH * SIDE;
        if (r < size.rows && c < size.columns) {
            Out *at = &out[r * size.columns + c];
            *at = static_cast<Out>(sums[e / EACH][e % EACH] + (size.adds ? Sum(*at) : 0));
        }
    }
}

template <class T> static cudaError_t launch(const op_call *call)
{
    using Out = std::conditional_t<std::is_same_v<T, int8_t>, int32_t, T>;
    op_tile tile = matmul_tile(call);
    Extents size = {call->count, tile.inner, tile.columns, tile.adds};
    auto tiles =
        static_cast<unsigned>(((size.rows + TILE - 1) / TILE) * ((size.columns + TILE - 1) / TILE));
    matmul<<<tiles, dim3(SIDE, SIDE), 0, cuda_stream(call->device)>>>(
        static_cast<const T *>(call->inputs[0]), static_cast<const T *>(call->inputs[1]),
        static_cast<Out *>(call->output), size);
    return cudaGetLastError();
}

} // namespace warpq

status matmul_launch_integers(const op_call *call, error *err)
{
    cudaError_t result = warpq::with_type(call->input_dtypes[0], [&](auto zero) {
        if constexpr (std::is_integral_v<decltype(zero)>)
            return warpq::launch<decltype(zero)>(call);
        else
            return cudaErrorInvalidValue;
    });
    return from_cuda(result, "launch matmul", err);
}

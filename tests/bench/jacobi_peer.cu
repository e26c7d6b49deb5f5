/* Jacobi's own kernel with one iteration a pass, launched once for each, for ctypes. */
#include <utility>

#include "kernels/ops/jacobi/pass.cuh"

/* After an even count the result is in `grid`. Returns CUDA's error code. */
extern "C" int peer_jacobi(float *grid, float *spare, int side, int iterations)
{
    jacobi_pass pass = {DTYPE_FLOAT32, side, side, 0, side, 0, side, 1};
    for (int i = 0; i < iterations; i++, std::swap(grid, spare)) {
        pass.from = grid;
        pass.to = spare;
        warpq::launch_once<float, 1, false>(pass, nullptr);
    }
    return cudaGetLastError();
}

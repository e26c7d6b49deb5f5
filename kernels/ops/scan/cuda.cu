/* CUB can start an exclusive scan from a sum that is on the device, but not an inclusive one. That
 * is then the exclusive scan of all but the first element, which starts from the sum with the
 * first, and lacks only its last. */
#include <algorithm>
#include <cub/device/device_scan.cuh>

#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/scan/scan.h"
}

namespace warpq
{

#if CUB_VERSION >= 200800
using Plus = cuda::std::plus<>;
#else
using Plus = cub::Sum;
#endif

/* The sum of those that are not null. */
template <class In, class Sum>
__global__ void carry_over(const Sum *sum, const In *element, Sum *carry, Sum *copy)
{
    *carry = (sum ? *sum : Sum(0)) + (element ? Sum(*element) : Sum(0));
    if (copy)
        *copy = *carry;
}

template <class In, class Sum> struct Scan {
    bool exclusive;
    Sum *carry;
    void *temporary;
    size_t temporary_bytes;
    cudaStream_t stream;

    void set_carry(const Sum *sum, const In *element, Sum *copy) const
    {
        carry_over<<<1, 1, 0, stream>>>(sum, element, carry, copy);
    }

    cudaError_t slice(const In *x, Sum *out, int count, bool is_first)
    {
        if constexpr (std::is_same_v<In, Sum>) {
            if (is_first && !exclusive) {
                cudaError_t result = cub::DeviceScan::InclusiveSum(temporary, temporary_bytes, x,
                                                                   out, count, stream);
                set_carry(out + count - 1, nullptr, nullptr);
                return result;
            }
        }
        int skipped = exclusive ? 0 : 1;
        if (is_first || !exclusive)
            set_carry(is_first ? nullptr : carry, exclusive ? nullptr : x,
                      count == skipped ? out : nullptr);
        if (count == skipped)
            return cudaSuccess;
        cudaError_t result =
            cub::DeviceScan::ExclusiveScan(temporary, temporary_bytes, x + skipped, out, Plus{},
                                           cub::FutureValue<Sum>(carry), count - skipped, stream);
        set_carry(out + count - 1 - skipped, x + count - 1, exclusive ? nullptr : out + count - 1);
        return result;
    }
};

template <class In, class Sum> static cudaError_t launch(const op_call *call)
{
    const auto *params = static_cast<const scan_params *>(call->params);
    Scan<In, Sum> scan = {params->exclusive, static_cast<Sum *>(call->scratch),
                          static_cast<char *>(call->scratch) + SCAN_CARRY_BYTES,
                          params->scratch_bytes - SCAN_CARRY_BYTES, cuda_stream(call->device)};
    using Prefix = std::conditional_t<is_float<Sum>, double, uint64_t>;
    if (scan_takes_prefix(call))
        carry_over<Prefix, Sum><<<1, 1, 0, scan.stream>>>(
            nullptr, static_cast<const Prefix *>(call->inputs[1]), scan.carry, nullptr);
    uint64_t count = call->count;
    cudaError_t result = cudaSuccess;
    for (uint64_t at = 0; at < count && result == cudaSuccess; at += SCAN_SLICE)
        result = scan.slice(static_cast<const In *>(call->inputs[0]) + at,
                            static_cast<Sum *>(call->output) + at,
                            int(std::min(SCAN_SLICE, count - at)), call->first + at == 0);
    return result == cudaSuccess ? cudaGetLastError() : result;
}

static status run(const op_call *call, error *err)
{
    enum dtype dtype = call->input_dtypes[0];
    auto *launcher = dtype == DTYPE_FLOAT32   ? launch<float, float>
                     : dtype == DTYPE_FLOAT64 ? launch<double, double>
                     : dtype == DTYPE_INT32   ? launch<int32_t, uint64_t>
                     : dtype == DTYPE_UINT32  ? launch<uint32_t, uint64_t>
                                              : launch<uint64_t, uint64_t>;
    return from_cuda(launcher(call), "launch scan", err);
}

} // namespace warpq

extern "C" const op_kernels scan_cuda = {warpq::run, nullptr};

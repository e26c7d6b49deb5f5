/* CUB's histogram leaves out the right edge and rounds otherwise than NumPy, hence this one. A
 * block counts in shared memory, with a copy of the bins for each lane where they fit: then no two
 * lanes meet in a bank, even if all values are alike. */
#include <algorithm>

#include "kernels/device/cuda/types.cuh"

extern "C" {
#include "kernels/ops/histogram/histogram.h"
}

namespace warpq
{

constexpr int THREADS = 512;
constexpr int BLOCKS_PER_SM = 3;
constexpr int LOADS_IN_FLIGHT = 4;
constexpr int SHARED_COUNTS = 8192; /* More bins than this are counted in global memory. */
constexpr int BYTE_VALUES = 256;

using Count = unsigned long long;

template <class T> __device__ double rounded_edge(const void *params, int i)
{
    double edge = histogram_edge(static_cast<const histogram_params *>(params), i);
    if constexpr (is_float<T>)
        return double(value_of(element_of<T>(edge)));
    else
        return edge;
}

/* Few values come here, so it stays out of line. */
template <class T>
__device__ __noinline__ int find_bin(const histogram_params &params, double value)
{
    return histogram_find_bin(&params, value, rounded_edge<T>, &params);
}

/* A slot is a bin, except that bytes are counted by value and binned at the end. */
template <class T> struct Slots {
    using R = std::conditional_t<is_float<T> && sizeof(T) <= 4, float, double>;
    static constexpr R WHOLE = sizeof(R) == 4 ? 0x1.8p23 : 0x1.8p52; /* Adding it rounds. */
    int count;
    R origin, scale, middle, sure;

    explicit Slots(const histogram_params &params)
        : count(sizeof(T) == 1 ? BYTE_VALUES : int(params.bins)), origin(R(params.min)),
          scale(R(1 / params.width)), middle(R(params.bins - 1) / 2), sure(R(0.5 - params.doubt))
    {
    }

    /* Without a branch. It gives `count` for a value that is out of range or doubtful. */
    __device__ int estimate(T element, bool &is_sure) const
    {
        if constexpr (sizeof(T) == 1) {
            is_sure = true;
            return reinterpret_cast<const uint8_t &>(element);
        } else {
            R place = (R(value_of(element)) - origin) * scale - R(0.5); /* Whole in mid-bin. */
            R shifted = place + WHOLE;
            R bin = shifted - WHOLE;
            is_sure = fabs(place - bin) < sure;
            if constexpr (sizeof(R) == 4)
                return is_sure
                           ? min(__float_as_uint(shifted) - __float_as_uint(WHOLE), unsigned(count))
                           : count;
            else
                return is_sure && fabs(bin - middle) <= middle ? __double2loint(shifted) : count;
        }
    }

    /* Or -1. */
    __device__ int of(const histogram_params &params, T element) const
    {
        bool is_sure = false;
        int slot = estimate(element, is_sure);
        if (!is_sure)
            return find_bin<T>(params, double(value_of(element)));
        return slot < count ? slot : -1;
    }

    __device__ int bin_of(const histogram_params &params, int slot) const
    {
        if constexpr (sizeof(T) == 1)
            return find_bin<T>(params, value_of(reinterpret_cast<const T &>(slot)));
        else
            return slot;
    }
};

/* Values near an edge wait until the rest of their tile is counted, and are then read again. */
template <class T, class Tally>
__device__ void sweep(const histogram_params &params, const Slots<T> &slots, const T *x,
                      uint64_t count, Tally tally)
{
    auto tally_carefully = [&](T element) {
        if (int slot = slots.of(params, element); slot >= 0)
            tally(slot);
    };
    constexpr int N = PACK_BYTES / sizeof(T);
    constexpr int TILE = THREADS * LOADS_IN_FLIGHT;
    uint64_t head = min(count, uint64_t{-reinterpret_cast<uintptr_t>(x) % PACK_BYTES / sizeof(T)});
    uint64_t tiles = (count - head) / (TILE * N);
    for (uint64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        const T *own = x + head + (tile * TILE + threadIdx.x) * N;
        Pack<T, N> packs[LOADS_IN_FLIGHT];
#pragma unroll
        for (int u = 0; u < LOADS_IN_FLIGHT; u++)
            packs[u] = load_pack<N>(own + u * THREADS * N);
        unsigned doubtful = 0; /* Bytes never are, and of the rest a thread has 32 at most. */
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT * N; k++) {
            bool is_sure = false;
            tally(slots.estimate(packs[k / N].at[k % N], is_sure));
            if (!is_sure)
                doubtful |= 1U << k % 32;
        }
        for (; doubtful; doubtful &= doubtful - 1) {
            int k = __ffs(doubtful) - 1;
            tally_carefully(own[k / N * THREADS * N + k % N]);
        }
    }
    uint64_t tiled = tiles * TILE * N;
    for (uint64_t i = thread_in_grid(); i < count - tiled; i += gridDim.x * THREADS)
        tally_carefully(x[i < head ? i : i + tiled]);
}

template <class T>
__global__ void __launch_bounds__(THREADS, BLOCKS_PER_SM)
    histogram(const __grid_constant__ histogram_params params, Slots<T> slots, int copies,
              const T *x, uint64_t count, Count *totals)
{
    __shared__ unsigned counts[SHARED_COUNTS + 32]; /* The slot after the last is never read. */
    for (int i = threadIdx.x; i < slots.count * copies; i += THREADS)
        counts[i] = 0;
    __syncthreads();
    unsigned *mine = counts + threadIdx.x % copies;
    sweep(params, slots, x, count, [&](int slot) { atomicAdd(mine + slot * copies, 1U); });
    __syncthreads();
    for (int slot = threadIdx.x; slot < slots.count; slot += THREADS) {
        Count sum = 0;
        for (int copy = 0; copy < copies; copy++)
            sum += counts[slot * copies + ((copy + slot) & (copies - 1))];
        if (int bin = sum > 0 ? slots.bin_of(params, slot) : -1; bin >= 0)
            atomicAdd(totals + bin, sum);
    }
}

template <class T>
__global__ void __launch_bounds__(THREADS)
    histogram_of_many_bins(const __grid_constant__ histogram_params params, Slots<T> slots,
                           const T *x, uint64_t count, Count *totals)
{
    for (uint64_t i = thread_in_grid(); i < count; i += gridDim.x * THREADS)
        if (int bin = slots.of(params, x[i]); bin >= 0)
            atomicAdd(totals + bin, Count{1});
}

__global__ void histogram_finish(const Count *partials, uint64_t members, int bins, Count *totals)
{
    uint64_t bin = thread_in_grid();
    if (bin >= uint64_t(bins))
        return;
    Count total = 0;
    for (uint64_t member = 0; member < members; member++)
        total += partials[member * bins + bin];
    totals[bin] = total;
}

template <class T> static void launch(const op_call *call, const histogram_params &params)
{
    Slots<T> slots(params);
    const auto *x = static_cast<const T *>(call->inputs[0]);
    auto *totals = static_cast<Count *>(call->output);
    cudaStream_t stream = cuda_stream(call->device);
    unsigned resident = BLOCKS_PER_SM * call->device->gpu.multiprocessors;
    /* No block may count to 2^32. */
    unsigned blocks = std::min(blocks_for(call->count, THREADS * LOADS_IN_FLIGHT),
                               resident * blocks_for(call->count, uint64_t{resident} << 31));
    int copies = 32;
    while (slots.count * copies > SHARED_COUNTS)
        copies /= 2;
    if (copies > 0)
        histogram<<<blocks, THREADS, 0, stream>>>(params, slots, copies, x, call->count, totals);
    else
        histogram_of_many_bins<<<blocks, THREADS, 0, stream>>>(params, slots, x, call->count,
                                                               totals);
}

static status run(const op_call *call, error *err)
{
    cudaError_t result = with_type(call->input_dtypes[0], [&](auto zero) {
        launch<decltype(zero)>(call, *static_cast<const histogram_params *>(call->params));
        return cudaGetLastError();
    });
    return from_cuda(result, "launch histogram", err);
}

static status finish(const op_call *call, error *err)
{
    int bins = int(static_cast<const histogram_params *>(call->params)->bins);
    histogram_finish<<<blocks_for(bins, THREADS), THREADS, 0, cuda_stream(call->device)>>>(
        static_cast<const Count *>(call->inputs[0]), call->count, bins,
        static_cast<Count *>(call->output));
    return from_cuda(cudaGetLastError(), "launch histogram_finish", err);
}

} // namespace warpq

extern "C" const op_kernels histogram_cuda = {warpq::run, warpq::finish};

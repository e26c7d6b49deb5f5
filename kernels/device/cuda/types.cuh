/* warpq's element types as device code sees them. Every kernel of ours lives in the namespace
 * `warpq`, which is how the measurements tell them from a library's. */
#ifndef WARPQ_KERNELS_DEVICE_CUDA_TYPES_CUH
#define WARPQ_KERNELS_DEVICE_CUDA_TYPES_CUH

#include <cuda/std/limits>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <type_traits>

extern "C" {
#include "kernels/device/cuda/device.h"
#include "kernels/kernel.h"
}

namespace warpq
{

/* Not C++'s bool: a file may hold any byte, and all but zero mean true. */
struct Bool {
    uint8_t byte;
};

template <class T>
constexpr bool is_short_float = std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;
template <class T> constexpr bool is_float = is_short_float<T> || std::is_floating_point_v<T>;

template <class T>
constexpr enum dtype_kind kind_of = is_float<T>               ? KIND_FLOAT
                                    : std::is_same_v<T, Bool> ? KIND_BOOL
                                    : std::is_signed_v<T>     ? KIND_SIGNED
                                                              : KIND_UNSIGNED;

/* The narrowest built-in type that holds every T and fills a register. */
template <class T>
using Value = std::conditional_t<
    (sizeof(T) >= 4), T,
    std::conditional_t<is_float<T>, float,
                       std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>>;

template <class T> __device__ Value<T> value_of(T element)
{
    if constexpr (std::is_same_v<T, Bool>)
        return element.byte != 0;
    else
        return static_cast<Value<T>>(element);
}

/* Floats round to nearest; integers wrap. */
template <class T, class V> __device__ T element_of(V value)
{
    using Real = std::conditional_t<std::is_same_v<V, float>, float, double>;
    if constexpr (std::is_same_v<T, Bool>)
        return Bool{value != 0};
    else if constexpr (is_short_float<T>)
        return T(static_cast<Real>(value));
    else
        return static_cast<T>(value);
}

template <class To, class V> __device__ To saturate(V value)
{
    constexpr To low = cuda::std::numeric_limits<To>::min();
    constexpr To high = cuda::std::numeric_limits<To>::max();
    if constexpr (std::is_floating_point_v<V>) {
        V whole = isnan(value) ? V(0) : rint(value);
        return whole <= V(low) ? low : whole >= V(high) ? high : To(whole);
    } else {
        if constexpr (std::is_signed_v<V>)
            if (value < 0)
                return int64_t{value} < static_cast<int64_t>(low) ? low : To(value);
        return static_cast<uint64_t>(value) > static_cast<uint64_t>(high) ? high : To(value);
    }
}

/* 2^23 + n holds a small n in its low bits. Adding it converts at the rate of arithmetic, several
 * times that of the conversion instructions, which cannot keep up with memory on bytes. */
constexpr float WHOLE_NUMBERS = 8388608.0F;

/* As the op cast does it. */
template <class To, class V> __device__ To converted(V value)
{
    if constexpr (std::is_same_v<To, uint8_t> && std::is_same_v<V, float>)
        return To(__float_as_uint(fminf(fmaxf(value, 0.0F), 255.0F) + WHOLE_NUMBERS));
    else if constexpr (std::is_integral_v<To>)
        return saturate<To>(value);
    else
        return element_of<To>(value);
}

/* As `product_rounded`, in either type. */
template <class R> __device__ R times(R a, R b)
{
    if constexpr (std::is_same_v<R, float>)
        return __fmul_rn(a, b);
    else
        return product_rounded(a, b);
}

template <class T> __device__ T element_of_scalar(union scalar value)
{
    if constexpr (is_float<T>)
        return element_of<T>(value.real);
    else
        return element_of<T>(value.uint);
}

/* N elements that move in one instruction. */
template <class T, int N> struct alignas(sizeof(T) * N) Pack {
    T at[N];
};

constexpr int PACK_BYTES = 16;

template <int N, class T> __device__ Pack<T, N> load_pack(const T *from)
{
    return *reinterpret_cast<const Pack<T, N> *>(from);
}

template <int N, class T> __device__ void store_pack(T *to, Pack<T, N> pack)
{
    *reinterpret_cast<Pack<T, N> *>(to) = pack;
}

inline bool is_pack_aligned(const void *pointer)
{
    return reinterpret_cast<uintptr_t>(pointer) % PACK_BYTES == 0;
}

inline unsigned blocks_for(uint64_t count, uint64_t per_block)
{
    return static_cast<unsigned>((count + per_block - 1) / per_block);
}

__device__ inline uint64_t thread_in_grid()
{
    return uint64_t{blockIdx.x} * blockDim.x + threadIdx.x;
}

/* Calls `action` with a value of the C++ type for `dtype`. */
template <class Action> cudaError_t with_type(enum dtype dtype, Action action)
{
    switch (dtype) {
    case DTYPE_BOOL:
        return action(Bool{});
    case DTYPE_INT8:
        return action(int8_t{});
    case DTYPE_INT16:
        return action(int16_t{});
    case DTYPE_INT32:
        return action(int32_t{});
    case DTYPE_INT64:
        return action(int64_t{});
    case DTYPE_UINT8:
        return action(uint8_t{});
    case DTYPE_UINT16:
        return action(uint16_t{});
    case DTYPE_UINT32:
        return action(uint32_t{});
    case DTYPE_UINT64:
        return action(uint64_t{});
    case DTYPE_FLOAT16:
        return action(__half{});
    case DTYPE_BFLOAT16:
        return action(__nv_bfloat16{});
    case DTYPE_FLOAT32:
        return action(float{});
    case DTYPE_FLOAT64:
        return action(double{});
    default:
        return cudaErrorInvalidValue;
    }
}

template <class Action> cudaError_t with_numeric_type(enum dtype dtype, Action action)
{
    return with_type(dtype, [&](auto zero) {
        if constexpr (std::is_same_v<decltype(zero), Bool>)
            return cudaErrorInvalidValue;
        else
            return action(zero);
    });
}

} // namespace warpq

#endif

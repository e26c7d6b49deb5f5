/* Hands a run of rows to cuBLAS. It sees our row-major arrays as their transposes, so we ask it
 * for b^T a^T, which is the product as we store it. */
#include <cublas_v2.h>

#include "kernels/device/cuda/device.h"
#include "kernels/ops/matmul/matmul.h"

static enum status from_cublas(cublasStatus_t result, const char *what, struct error *err)
{
    if (result == CUBLAS_STATUS_SUCCESS)
        return WQ_OK;
    error_set(err, result == CUBLAS_STATUS_ALLOC_FAILED ? WQ_OUT_OF_MEMORY : WQ_INTERNAL,
              "cannot %s: %s", what, cublasGetStatusString(result));
    return error_status(err);
}

/* Made on first use, since it takes a fifth of a second; a process has one device. */
static enum status get_handle(const struct device *device, cublasHandle_t *handle,
                              struct error *err)
{
    static cublasHandle_t shared;
    if (!shared) {
        TRY(from_cublas(cublasCreate(handle), "start cuBLAS", err));
        TRY(from_cublas(cublasSetStream(*handle, cuda_stream(device)), "give cuBLAS its stream",
                        err));
        /* Or partial sums of 16-bit products could be added in 16 bits. */
        TRY(from_cublas(
            cublasSetMathMode(*handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
            "set cuBLAS's precision", err));
        shared = *handle;
    }
    *handle = shared;
    return WQ_OK;
}

static const float float_factors[] = {1, 0};
static const double double_factors[] = {1, 0};
static const int32_t int_factors[] = {1, 0};

/* Alpha and beta take the type of the sums. cuBLAS cannot multiply a type that has none. */
static const struct blas_type {
    cudaDataType_t data;
    cublasComputeType_t compute;
    const void *one, *zero;
} blas_types[DTYPE_COUNT] = {
    [DTYPE_INT8] = {CUDA_R_8I, CUBLAS_COMPUTE_32I, int_factors, int_factors + 1},
    [DTYPE_INT32] = {.data = CUDA_R_32I},
    [DTYPE_FLOAT16] = {CUDA_R_16F, CUBLAS_COMPUTE_32F, float_factors, float_factors + 1},
    [DTYPE_BFLOAT16] = {CUDA_R_16BF, CUBLAS_COMPUTE_32F, float_factors, float_factors + 1},
    [DTYPE_FLOAT32] = {CUDA_R_32F, CUBLAS_COMPUTE_32F, float_factors, float_factors + 1},
    [DTYPE_FLOAT64] = {CUDA_R_64F, CUBLAS_COMPUTE_64F, double_factors, double_factors + 1},
};

static enum status run(const struct op_call *call, struct error *err)
{
    const struct matmul_params *matmul = call->params;
    struct device *device = call->device;
    struct op_tile tile = matmul_tile(call);
    if (tile.inner == 0)
        return device->ops->queue_zero(
            device, call->output, call->count * tile.columns * dtype_size(call->output_dtype), err);
    enum dtype dtype = call->input_dtypes[0];
    if (!blas_types[dtype].one)
        return matmul_launch_integers(call, err);

    cublasHandle_t handle = NULL;
    TRY(get_handle(device, &handle, err));
    const struct blas_type *type = &blas_types[dtype];
    cublasComputeType_t compute =
        matmul->precision == MATMUL_TF32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : type->compute;
    int64_t inner = (int64_t)tile.inner;
    int64_t columns = (int64_t)tile.columns;
    cublasStatus_t result =
        cublasGemmEx_64(handle, CUBLAS_OP_N, CUBLAS_OP_N, columns, (int64_t)call->count, inner,
                        type->one, call->inputs[1], type->data, columns, call->inputs[0],
                        type->data, inner, tile.adds ? type->one : type->zero, call->output,
                        blas_types[call->output_dtype].data, columns, compute, CUBLAS_GEMM_DEFAULT);
    /* It declines int8 for more shapes than its manual's rule on alignment foretells. */
    if (result == CUBLAS_STATUS_NOT_SUPPORTED && dtype == DTYPE_INT8)
        return matmul_launch_integers(call, err);
    return from_cublas(result, "multiply with cuBLAS", err);
}

const struct op_kernels matmul_cuda = {.run = run};

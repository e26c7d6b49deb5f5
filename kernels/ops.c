#include "kernels/ops.h"

#include "kernels/ops/cuda/user_kernel.h"

#define OP(name) extern const struct op name##_op;
#include "kernels/ops.def"
#undef OP

const struct op *const op_table[] = {
#define OP(name) &name##_op,
#include "kernels/ops.def"
#undef OP
    &cuda_op,
    NULL,
};

enum status op_check_same_dtype(const struct op *op, const struct shape *inputs, size_t index,
                                struct error *err)
{
    if (inputs[index].dtype == inputs[0].dtype)
        return WQ_OK;
    return FAIL_INPUT(
        err, op->inputs[index],
        "%s needs inputs of one type, but '%s' is %s and '%s' is %s; add a cast step, "
        "or give plain values a type with {\"values\": ..., \"dtype\": ...}",
        op->name, op->inputs[0], dtype_names[inputs[0].dtype], op->inputs[index],
        dtype_names[inputs[index].dtype]);
}

enum status op_check_numeric(const struct op *op, const struct shape *inputs, struct error *err)
{
    if (inputs[0].dtype != DTYPE_BOOL)
        return WQ_OK;
    return FAIL_INPUT(err, op->inputs[0], "%s does not take bool; add a cast step", op->name);
}

enum status op_check_vector(const struct op *op, const struct shape *inputs, struct error *err)
{
    if (inputs[0].ndim == 1)
        return WQ_OK;
    return FAIL_INPUT(err, op->inputs[0],
                      "%s takes a vector, but '%s' has shape %s; from a table, pick one with "
                      "'columns'",
                      op->name, op->inputs[0], shape_format(&inputs[0]).text);
}

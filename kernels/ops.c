#include "kernels/ops.h"

#include "kernels/ops/cuda/user_kernel.h"
#include "proto/json.h"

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

json_t *op_describe(const struct op *op)
{
    json_t *inputs = json_array();
    for (const char *const *input = op->inputs; *input; input++)
        json_array_append_new(inputs, json_string(*input));
    /* The executor spreads a built-in op by its layout, and a user's kernel by its `split`. */
    return json_pack("{s:s, s:s, s:o, s:o, s:b, s:o}", "name", op->name, "summary", op->summary,
                     "inputs", inputs, "params", params_describe(op->params), "multi_gpu", true,
                     "example", json_loads(op->example, 0, NULL));
}

json_t *ops_describe(void)
{
    json_t *ops = json_array();
    for (const struct op *const *op = op_table; *op; op++)
        json_array_append_new(ops, op_describe(*op));
    return json_pack("{s:o}", "ops", ops);
}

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

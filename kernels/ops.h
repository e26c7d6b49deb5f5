/* The descriptors of all ops. Linking this needs no device code. */
#ifndef WARPQ_KERNELS_OPS_H
#define WARPQ_KERNELS_OPS_H

#include "proto/op.h"

/* Ends with NULL. */
extern const struct op *const op_table[];

/* As /v1/ops gives them. */
struct json_t *op_describe(const struct op *op);
struct json_t *ops_describe(void);

/* For `lay_out`: refuses an input whose type differs from that of the first. */
enum status op_check_same_dtype(const struct op *op, const struct shape *inputs, size_t index,
                                struct error *err);

/* For `lay_out`: refuses a first input of bools. */
enum status op_check_numeric(const struct op *op, const struct shape *inputs, struct error *err);

/* For `lay_out`: refuses a first input that is not a vector. */
enum status op_check_vector(const struct op *op, const struct shape *inputs, struct error *err);

#endif

/* The parts of op `cuda`'s `lay_out`. An error's pointer is relative to the parameters. */
#ifndef WARPQ_KERNELS_OPS_CUDA_SPEC_H
#define WARPQ_KERNELS_OPS_CUDA_SPEC_H

#include "kernels/ops/cuda/user_kernel.h"

extern const char *const on_mismatch_names[];

enum status user_check_code(const struct user_kernel *user, struct error *err);

/* In this order: each may name what those before it made. */
enum status user_parse_outputs(struct user_kernel *user, struct op_layout *layout,
                               struct error *err);
enum status user_parse_split(struct user_kernel *user, struct error *err);
enum status user_parse_args(struct user_kernel *user, struct op_layout *layout, struct error *err);
enum status user_parse_expect(struct user_kernel *user, struct op_layout *layout,
                              struct error *err);
enum status user_lay_out_split(struct user_kernel *user, struct op_layout *layout,
                               struct error *err);

/* Makes the split arrays' shapes those of a piece. */
void user_take_rows(struct user_kernel *user, struct range rows);

/* Where an output has its input's name, ROLE_ANY means the output. */
enum array_role { ROLE_INPUT, ROLE_OUTPUT, ROLE_ANY };

enum status user_find_array(const struct user_kernel *user, enum array_role role, const char *name,
                            int *array, struct error *err);

/* The same, for a name that the job may have given as something other than a string. */
enum status user_pick_array(const struct user_kernel *user, enum array_role role,
                            const json_t *name, int *array, struct error *err);

bool user_names_a_size(const json_t *json);

/* A number, "$x.size", "$x.shape[1]" or "$first_row". */
enum status user_number(const struct user_kernel *user, const json_t *json, struct number *number,
                        struct error *err);

/* A list of such numbers, or one. Leaves the shape's type alone. */
enum status user_dims(const struct user_kernel *user, json_t *json, struct shape *shape,
                      struct error *err);

#endif

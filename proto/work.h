/* A job packed for a worker, which has no database: the request, then a binding for each reference
 * in it, then the bytes of the stored arrays that are small. The first two end in NUL. */
#ifndef WARPQ_PROTO_WORK_H
#define WARPQ_PROTO_WORK_H

#include "proto/spec.h"

/* What a reference was found to mean, but for a small array's bytes; and back. */
json_t *binding_to_json(const struct plan_array *array);
enum status binding_from_json(const json_t *binding, struct plan_array *array, struct error *err);

/* The first two parts. `plan` came from `request`. The caller frees the result. */
char *work_pack_text(const char *request, size_t request_bytes, const struct plan *plan,
                     size_t *size);

/* An array's share of the third part, which is in the plan's order. */
size_t work_small_bytes(const struct plan_array *array);

/* `spec` starts zeroed, and borrows nothing from `work`. The caller releases it. */
enum status work_unpack(const char *work, size_t size, const struct op *const *ops,
                        struct job_spec *spec, struct error *err);

#endif

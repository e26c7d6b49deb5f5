/* A job packed for a worker, which has no database: the request, then a list of the stored arrays
 * that it names, then the bytes of those that are small. The first two end in NUL. */
#ifndef WARPQ_PROTO_WORK_H
#define WARPQ_PROTO_WORK_H

#include "proto/spec.h"

/* `plan` came from `request`. The caller frees the result. */
char *work_pack(const char *request, size_t request_bytes, const struct plan *plan, size_t *size);

/* `spec` starts zeroed, and borrows nothing from `work`. The caller releases it. */
enum status work_unpack(const char *work, size_t size, const struct op *const *ops,
                        struct job_spec *spec, struct error *err);

#endif

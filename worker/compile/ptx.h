/* What PTX says of a program. ptxas has accepted it, so nothing here is an error. */
#ifndef WARPQ_WORKER_COMPILE_PTX_H
#define WARPQ_WORKER_COMPILE_PTX_H

#include <jansson.h>

/* {"kernels": [{"symbol", "params": [{"bytes", "kind"}], "max_threads",
 *               "required_block", "load_bytes", "store_bytes"}],
 *  "constants": [{"symbol", "bytes"}], "has_state", "uses_heap"}
 *
 * A parameter's kind is its type's letter: f, u, s or b; or a for an array of bytes. The load and
 * store bytes are those of a thread's widest access to global memory. */
json_t *ptx_describe(const char *ptx);

#endif

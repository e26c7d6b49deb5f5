/* What PTX says of a program. ptxas has accepted it, so nothing here is an error. */
#ifndef WARPQ_WORKER_COMPILE_PTX_H
#define WARPQ_WORKER_COMPILE_PTX_H

#include <jansson.h>

enum kernel_use {
    USES_GRID_SYNC = 1,
    USES_DYNAMIC_SHARED = 2,
    USES_RECURSION = 4,
    USES_TRAP = 8,
};

/* {"kernels": [{"symbol", "params": [{"bytes", "kind"}], "max_block", "required_block", "cluster",
 *               "needs_cluster", "grid_counts_clusters", "load_bytes", "store_bytes", "uses"}],
 *  "constants": [{"symbol", "bytes"}], "has_state", "prints", "uses_heap"}
 *
 * A parameter's kind is its type's letter: f, u, s or b; or a for an array of bytes. The load and
 * store bytes are those of a thread's widest access to global memory. Blocks and clusters are
 * three extents each, and absent unless declared. "uses" has bits of `enum kernel_use`. */
json_t *ptx_describe(const char *ptx);

#endif

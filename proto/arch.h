/* What a multiprocessor of each compute capability holds, and so how many blocks fit on one.
 * It needs neither a GPU nor the toolkit. */
#ifndef WARPQ_PROTO_ARCH_H
#define WARPQ_PROTO_ARCH_H

#include <jansson.h>

#include "proto/error.h"

enum { WARP_THREADS = 32, BLOCK_MAX_THREADS = 1024, THREAD_MAX_REGISTERS = 255 };

struct arch {
    const char *name;
    int major, minor;
    int threads_per_sm, blocks_per_sm;
    int registers_per_sm_k, registers_per_block_k;
    int shared_per_sm_kib, shared_per_block_kib; /* A block may have to ask for more than 48. */
    int float32_lanes;
};

/* Ends with an empty row. */
extern const struct arch arch_table[];

/* Takes "sm_90", and the variants "sm_90a" and "sm_100f". */
enum status arch_find(const char *name, const struct arch **arch, struct error *err);

/* NULL for a card that is newer than the table. */
const struct arch *arch_of(int major, int minor);

/* What one block takes. */
struct demand {
    int threads, registers, shared_bytes;
};

struct occupancy {
    int blocks_per_sm; /* 0 if the block cannot run at all. */
    double theoretical;
    const char *limiter;
};

struct occupancy arch_occupancy(const struct arch *arch, struct demand demand);

/* {"theoretical", "limiter", "blocks_per_sm"} */
json_t *occupancy_to_json(struct occupancy occupancy);

#endif

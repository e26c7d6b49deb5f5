/* A step's compiled code, which the guest asks its rank for. */
#ifndef WARPQ_WORKER_GUEST_PROGRAM_H
#define WARPQ_WORKER_GUEST_PROGRAM_H

#include "kernels/device.h"
#include "kernels/ops/cuda/user_kernel.h"
#include "proto/message.h"
#include "worker/measure/advice.h"

struct program {
    struct message answer;   /* Its blob is the machine code. */
    const json_t *about;     /* See worker/compile/build.h. */
    const json_t *kernel;    /* The one to launch; NULL if there are several and none was named. */
    const struct arch *arch; /* NULL for a card that is newer than our table. */
};

/* `program` starts zeroed; the caller releases its answer. `info` is told how it was compiled. */
enum status program_fetch(struct program *program, const struct user_kernel *user,
                          const struct device *device, const char *attempt, json_t *info,
                          struct error *err);

/* The threads of a block, or the blocks of a grid or a cluster. */
static inline uint64_t extents_product(const uint64_t extents[3])
{
    return extents[0] * extents[1] * extents[2];
}

/* The product of the three extents that the kernel declares under `key`, or 0 if it does not. */
uint64_t program_extents(const json_t *kernel, const char *key, uint64_t extents[3]);

struct compiled_facts program_facts(const json_t *kernel);

/* What a block of this kernel takes. `threads` and `user` give the launch. */
struct demand program_demand(const json_t *kernel, const struct user_kernel *user,
                             uint64_t threads);

/* For `compile_only`: every kernel's resources. */
json_t *program_list_kernels(const struct program *program, const struct user_kernel *user);

#endif

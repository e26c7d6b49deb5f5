/* The ranks of one MPI launch, and what they settle at start-up. */
#ifndef WARPQ_WORKER_COMM_MPI_POOL_H
#define WARPQ_WORKER_COMM_MPI_POOL_H

#include <stdbool.h>

#include "kernels/device.h"
#include "proto/id.h"

struct pool {
    char id[ID_SIZE];
    int rank, size;
    int local_rank, local_size; /* Among the ranks on this host. */
};

/* What became of one rank's first executor. */
struct pool_seat {
    enum backend backend; /* BACKEND_AUTO if it could not start. */
    char gpu_uuid[GPU_UUID_SIZE];
};

void pool_join(struct pool *pool);

/* Every rank calls this once, and all get the same verdict. A pool with no CPU rank then leaves
 * MPI, so that it can outlive a dead rank; so does one that is refused. */
enum status pool_agree(const struct pool *pool, const struct pool_seat *mine, bool share_gpu,
                       struct error *err);

#endif

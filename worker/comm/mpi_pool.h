/* The ranks of one MPI launch, and what they settle at start-up. Every rank makes these calls, in
 * the same order. */
#ifndef WARPQ_WORKER_COMM_MPI_POOL_H
#define WARPQ_WORKER_COMM_MPI_POOL_H

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#include "kernels/device.h"
#include "proto/id.h"

struct pool {
    char id[ID_SIZE];
    int rank, size;
    int local_rank, local_size; /* Among the ranks on this host. */
    pid_t launcher;             /* Our parent, or 0 if no launcher started us. */
    bool in_mpi;                /* Then no rank can leave without the others. */
    timer_t start_patience;
};

/* What became of one rank's first executor. */
struct pool_seat {
    enum backend backend; /* BACKEND_AUTO if it could not start. */
    char gpu_uuid[GPU_UUID_SIZE];
};

/* If `pool_agree` has not returned five minutes later, the process ends. */
void pool_join(struct pool *pool);

/* Before `pool_agree`: every rank's `size` bytes, in rank order. The caller frees them. */
void *pool_gather(const struct pool *pool, const void *mine, size_t size);

/* All get the same verdict. A pool with no CPU rank then leaves MPI, so that it can outlive a dead
 * rank; so does one that is refused. */
enum status pool_agree(struct pool *pool, const struct pool_seat *mine, bool share_gpu,
                       struct error *err);

/* Ends the process with success, once the others have come here too or `patience_s` is up. A
 * launcher takes a rank that ends while in MPI for one that has crashed. */
_Noreturn void pool_exit(const struct pool *pool, unsigned patience_s);

#endif

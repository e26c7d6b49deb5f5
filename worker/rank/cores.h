/* The CPU cores that a rank and its executor run on. */
#ifndef WARPQ_WORKER_RANK_CORES_H
#define WARPQ_WORKER_RANK_CORES_H

#include "worker/comm/mpi_pool.h"

/* Returns this rank's fair share, at least one. Every rank calls it, before `pool_agree`. */
int cores_claim(const struct pool *pool);

#endif

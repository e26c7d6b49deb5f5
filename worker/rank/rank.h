/* The process that MPI starts. It keeps an executor alive, and never holds a CUDA context itself,
 * so no kernel can hang or poison it. */
#ifndef WARPQ_WORKER_RANK_RANK_H
#define WARPQ_WORKER_RANK_RANK_H

#include "worker/options.h"

/* Returns only if the rank has to give up. */
int rank_main(const struct worker_options *options);

#endif

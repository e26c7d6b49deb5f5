/* The CPU cores that a rank and its executor run on. */
#ifndef WARPQ_WORKER_RANK_CORES_H
#define WARPQ_WORKER_RANK_CORES_H

/* Returns this rank's fair share of them, at least one. Call before starting the executor. */
int cores_claim(int ranks_on_host);

#endif

/* Theoretical occupancy from a launch's resources, by the toolkit's own calculator. It needs no
 * handle to the kernel, so it serves cuBLAS's and NCCL's too. */
#ifndef WARPQ_WORKER_MEASURE_OCCUPANCY_H
#define WARPQ_WORKER_MEASURE_OCCUPANCY_H

#include "worker/measure/tracer.h"

enum status occupancy_learn_device(int ordinal, struct error *err);

/* Fills in the shape's occupancy. `carveout_percent` is -1 unless the kernel asked for one. */
void occupancy_compute(struct launch_shape *shape, int carveout_percent);

#endif

/* When a CPU loop is worth its threads. */
#ifndef WARPQ_KERNELS_DEVICE_CPU_PARALLEL_H
#define WARPQ_KERNELS_DEVICE_CPU_PARALLEL_H

/* Shorter loops take less time than waking a team does. */
#define PARALLEL_MIN_ELEMENTS 32768

#endif

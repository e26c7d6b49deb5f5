/* Stands where NCCL would, in a build without it. */
#include "worker/comm/comm.h"

const struct comm nccl_comm = {.transport = "nccl"};

/* Adds one array to another on the device, for the outputs that are summed over pieces. */
#ifndef WARPQ_WORKER_GUEST_COMBINE_H
#define WARPQ_WORKER_GUEST_COMBINE_H

#include "kernels/device.h"
#include "proto/shape.h"

/* Queues `total += part`, in the arrays' own type, which is not bool. Integers wrap. */
enum status combine_add(struct device *device, void *total, const void *part,
                        const struct shape *shape, struct error *err);

#endif

/* Copies device memory, and tells whether it is what it once was. */
#ifndef WARPQ_WORKER_GUEST_DIGEST_H
#define WARPQ_WORKER_GUEST_DIGEST_H

#include "kernels/device.h"

/* Both ends are aligned to 16 bytes. It is only queued. `*digest`, which is pinned, becomes a sum
 * of what it copied that no accident leaves the same. */
enum status digest_copy(struct device *device, void *to, const void *from, uint64_t bytes,
                        uint64_t *digest, struct error *err);

#endif

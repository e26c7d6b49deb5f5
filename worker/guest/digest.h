/* Copies device memory, and tells whether it is what it once was. */
#ifndef WARPQ_WORKER_GUEST_DIGEST_H
#define WARPQ_WORKER_GUEST_DIGEST_H

#include "kernels/device.h"

/* Both ends are aligned to 16 bytes. It returns with the digest of what it copied, which no
 * accident leaves the same. */
enum status digest_copy(struct device *device, void *to, const void *from, uint64_t bytes,
                        uint64_t *digest, struct error *err);

#endif

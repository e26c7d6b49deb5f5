/* Whether a launch's blocks and grid fit the kernel and the architecture. If not, it is
 * WQ_BAD_LAUNCH, with the limit and what would fit. */
#ifndef WARPQ_WORKER_GUEST_FIT_H
#define WARPQ_WORKER_GUEST_FIT_H

#include "worker/guest/program.h"

enum status fit_check(const struct program *program, const struct user_kernel *user,
                      struct error *err);

#endif

/* Stands where the compiler and the guest's steps would, in a build without NVRTC. */
#include <stdlib.h>

#include "worker/compile/compiler.h"
#include "worker/guest/user_step.h"

static enum status refuse(struct error *err)
{
    return FAIL(err, WQ_UNAVAILABLE, "warpq was built without the CUDA toolkit's NVRTC");
}

enum status compiler_check_allowed(const struct worker_options *options, struct error *err)
{
    (void)options;
    return refuse(err);
}

int compiler_main(const struct worker_options *options)
{
    (void)options;
    return EXIT_FAILURE;
}

const struct user_step_ops *const user_steps = NULL;

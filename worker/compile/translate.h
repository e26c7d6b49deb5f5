/* The three ways from a user's text to machine code. Each runs in the workspace, and is
 * WQ_COMPILE_ERROR when the log says what is wrong. */
#ifndef WARPQ_WORKER_COMPILE_TRANSLATE_H
#define WARPQ_WORKER_COMPILE_TRANSLATE_H

#include <stdlib.h>

#include "kernels/ops/cuda/user_kernel.h"
#include "worker/compile/workspace.h"

struct toolchain {
    const char *toolkit;
    const char *folder;
    char arch[16];
    struct user_option options[USER_MAX_OPTIONS];
    size_t option_count;
};

struct translation {
    char *log; /* With ptxas's account of each kernel. */
    char *ptx;
    char *cubin;
    size_t cubin_bytes;
};

static inline void translation_release(struct translation *translation)
{
    free(translation->log);
    free(translation->ptx);
    free(translation->cubin);
    *translation = (struct translation){0};
}

typedef enum status translate_fn(const struct toolchain *chain, const char *text,
                                 struct translation *result, struct error *err);

translate_fn nvrtc_translate, nvcc_translate, ptxas_translate;

/* Pays NVRTC's first-use costs, so that processes forked afterwards do not. */
void nvrtc_warm_up(void);

bool toolchain_has(const struct toolchain *chain, const char *program);

#endif

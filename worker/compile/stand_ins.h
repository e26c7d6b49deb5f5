/* NVRTC cannot read the C library's headers, which are full of host code. These give device code
 * what it takes from them. Whatever they lack, nvcc supplies, more slowly. */
#ifndef WARPQ_WORKER_COMPILE_STAND_INS_H
#define WARPQ_WORKER_COMPILE_STAND_INS_H

#define STAND_INS_MAX 32

/* What every source may use without an #include. */
#define STAND_IN_PRELUDE "warpq_prelude.h"

struct stand_in {
    const char *name, *text;
};

/* Ends with an empty row. */
extern const struct stand_in stand_ins[];

#endif

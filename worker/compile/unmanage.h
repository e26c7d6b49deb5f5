/* Makes __managed__ variables plain __device__ ones. No host code shares them here, so a kernel
 * sees no difference; but managed memory may outgrow the card, and that can hang it for everybody.
 */
#ifndef WARPQ_WORKER_COMPILE_UNMANAGE_H
#define WARPQ_WORKER_COMPILE_UNMANAGE_H

#include "worker/compile/translate.h"

/* If there are any, `result` gets new PTX and machine code, and keeps its log. */
enum status unmanage_variables(const struct toolchain *chain, struct translation *result,
                               struct error *err);

#endif

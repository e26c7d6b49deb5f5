/* From a request to a program: by NVRTC if it can, and else by nvcc. */
#ifndef WARPQ_WORKER_COMPILE_BUILD_H
#define WARPQ_WORKER_COMPILE_BUILD_H

#include "worker/compile/translate.h"

/* `request` has "source" or "ptx", "arch", and perhaps "kernel", "headers", "defines", "options"
 * and "constants", all of which the daemon has checked.
 *
 * The reply has "log", and "error" or else what `probe_read_answers` leaves, with "compiler" and
 * perhaps "chosen", an index of a kernel. "repeatable" says that the same request would always
 * give the same. `result` gets the machine code. */
json_t *build_program(const char *toolkit, const char *folder, json_t *request,
                      struct translation *result);

#endif

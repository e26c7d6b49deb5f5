/* The child that compiles users' code. It keeps NVRTC loaded and warm, and forks for each request,
 * so that one user's source meets a fresh process, confined and limited, and leaves nothing in the
 * next. Any message from the rank, or its going, ends the compilation in hand. */
#ifndef WARPQ_WORKER_COMPILE_COMPILER_H
#define WARPQ_WORKER_COMPILE_COMPILER_H

#include "proto/error.h"
#include "worker/options.h"

/* WQ_UNAVAILABLE, with the reason, if this worker must not be given users' code. */
enum status compiler_check_allowed(const struct worker_options *options, struct error *err);

int compiler_main(const struct worker_options *options);

#endif

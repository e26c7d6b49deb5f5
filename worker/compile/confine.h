/* Limits what the compiler, and every program that it starts, can read and can use up. */
#ifndef WARPQ_WORKER_COMPILE_CONFINE_H
#define WARPQ_WORKER_COMPILE_CONFINE_H

#include "proto/error.h"
#include "worker/options.h"

bool confine_is_possible(void);

/* For good. Afterwards this process can write only below `folder`, and read only that, headers, and
 * the compilers' own programs and libraries. */
enum status confine_self(const struct worker_options *options, const char *folder,
                         struct error *err);

#endif

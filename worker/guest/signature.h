/* Checks a job's arguments and constants against what the compiled kernel declares. A misfit is
 * WQ_BAD_LAUNCH. */
#ifndef WARPQ_WORKER_GUEST_SIGNATURE_H
#define WARPQ_WORKER_GUEST_SIGNATURE_H

#include "worker/guest/program.h"

/* The kernel's parameters, as a launch wants them. Numbers are in place; arrays and textures are
 * written in before each launch. */
struct arguments {
    char *bytes; /* The caller frees it, after an error too. */
    void *each[USER_MAX_ARGS];
};

enum status signature_bind(const json_t *kernel, const struct user_kernel *user,
                           struct arguments *arguments, struct error *err);

/* Gives each constant's symbol, in the job's order. */
enum status signature_find_constants(const struct program *program, const struct user_kernel *user,
                                     const char *symbols[USER_MAX_CONSTANTS], struct error *err);

#endif

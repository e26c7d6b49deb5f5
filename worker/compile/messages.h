/* A compiler's log, which mixes what is for the user with ptxas's account of each kernel. */
#ifndef WARPQ_WORKER_COMPILE_MESSAGES_H
#define WARPQ_WORKER_COMPILE_MESSAGES_H

#include <jansson.h>

/* Gives each of `kernels` its "registers", "shared_bytes", "local_bytes" and "spill_bytes". */
void messages_read_resources(const char *log, json_t *kernels);

/* The rest, or as much as a job's log can hold. The caller frees it. */
char *messages_for_user(const char *log);

/* The line of the first error, or NULL. The caller frees it. */
char *messages_first_error(const char *log);

/* What to do about an error whose own words point to nothing that a job can change; or NULL. */
const char *messages_remedy(const char *error);

#endif

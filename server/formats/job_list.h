/* Reads the body of a submission, which is one job or a list, a job at a time. So a long list is
 * never in memory as one tree, and each job's text is stored as it came. */
#ifndef WARPQ_SERVER_FORMATS_JOB_LIST_H
#define WARPQ_SERVER_FORMATS_JOB_LIST_H

#include <jansson.h>
#include <stdbool.h>

#include "proto/error.h"

#define JOB_LIST_MAX_JOBS 10000
#define JOB_LIST_MAX_BYTES (64 << 20)

struct job_text {
    const char *bytes; /* Within the body. */
    size_t size;
};

/* `body` ends in NUL. */
bool job_list_is_list(const char *body);

/* Calls `on_job` for each, and lends it the tree. Stops at an error in the text. */
enum status job_list_read(const char *body, size_t size,
                          void (*on_job)(void *context, struct job_text text, json_t *request),
                          void *context, struct error *err);

#endif

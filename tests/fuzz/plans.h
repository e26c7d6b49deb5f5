/* Plans a request against a made-up store, and checks what comes of it.
 *
 * A reference names its own shape: the data "int8[2,3]" is such an array, and a graph of any name
 * has five vertices, with the labels "0" to "4". */
#ifndef WARPQ_TESTS_FUZZ_PLANS_H
#define WARPQ_TESTS_FUZZ_PLANS_H

#include "server/formats/job_list.h"

/* `request` is what `text` holds. It suits `job_list_read`, and takes no context. */
void fuzz_plan(void *context, struct job_text text, json_t *request);

#endif

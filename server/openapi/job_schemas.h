/* The schemas of jobs, from the ops' descriptors. */
#ifndef WARPQ_SERVER_OPENAPI_JOB_SCHEMAS_H
#define WARPQ_SERVER_OPENAPI_JOB_SCHEMAS_H

#include <jansson.h>

/* Op `blur` gets BlurParams, BlurInputs, BlurStep and BlurJob. Where `schemas` has such a one
 * already, that refines it: so a file can say what lies inside a parameter that is an object. */
void job_schemas_add(json_t *schemas);

#endif

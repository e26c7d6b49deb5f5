/* The document's `paths`, from the table of routes. */
#ifndef WARPQ_SERVER_OPENAPI_PATHS_H
#define WARPQ_SERVER_OPENAPI_PATHS_H

#include <jansson.h>

/* Completes each of `operations`, whose keys are like "GET /v1/jobs/{id}", with what its route
 * implies: its roles, its usual refusals, and those of `parameters` that it takes and does not give
 * itself. A route that has no operation appears with nothing else, which the tests refuse. */
json_t *paths_describe(json_t *operations, const json_t *parameters);

#endif

/* POST /v1/run: the reply to a job is one of its outputs, or the reason why there is none. */
#ifndef WARPQ_SERVER_HTTP_RUN_H
#define WARPQ_SERVER_HTTP_RUN_H

#include "server/http/request.h"

/* Reads the query, and arranges the request's terms and its answer. Then submit it. */
enum status run_prepare(struct request *request, struct error *err);

/* For any response to a request that has its `job`. */
void run_add_headers(struct request *request);

#endif

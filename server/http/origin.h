/* Without tokens, any web page could use the daemon through a browser on this machine: by a request
 * across sites, or by a name of its own that it points at 127.0.0.1. */
#ifndef WARPQ_SERVER_HTTP_ORIGIN_H
#define WARPQ_SERVER_HTTP_ORIGIN_H

#include "server/http/request.h"

/* Refuses a request of either kind, if the daemon asks for no token. */
enum status origin_check(const struct request *request, struct error *err);

#endif

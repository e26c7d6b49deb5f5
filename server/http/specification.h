/* Serves /openapi.json. */
#ifndef WARPQ_SERVER_HTTP_SPECIFICATION_H
#define WARPQ_SERVER_HTTP_SPECIFICATION_H

#include "server/http/request.h"

enum status specification_serve(struct request *request, struct error *err);

#endif

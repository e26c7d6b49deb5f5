/* The dashboard's files. They hold nothing of any job, so need no token. */
#ifndef WARPQ_SERVER_HTTP_DASHBOARD_H
#define WARPQ_SERVER_HTTP_DASHBOARD_H

#include "server/http/request.h"

/* The handler of "/", and of a file's name under "/static". */
enum status dashboard_serve(struct request *request, struct error *err);

#endif

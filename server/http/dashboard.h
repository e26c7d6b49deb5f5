/* The dashboard's files. They hold nothing of any job, so need no token. */
#ifndef WARPQ_SERVER_HTTP_DASHBOARD_H
#define WARPQ_SERVER_HTTP_DASHBOARD_H

#include "server/http/request.h"

/* The handler of "/", and of a file's name under "/static". One file is made for each request:
 * "session.json" tells the page whose token it holds, so it offers only what the role allows. */
enum status dashboard_serve(struct request *request, struct error *err);

#endif

/* The HTTP server, driven by the libuv loop. */
#ifndef WARPQ_SERVER_HTTP_HTTP_H
#define WARPQ_SERVER_HTTP_HTTP_H

#include "server/service/service.h"

struct http {
    /* Set these, then start it. */
    struct service *service;
    unsigned max_connections;

    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_timer_t timer;
    uv_idle_t idle;
};

/* Takes over `fd`, which is listening. */
enum status http_start(struct http *http, int fd, struct error *err);

/* Makes the server run again soon, as it must after a connection is resumed. */
void http_wake(struct http *http);

#endif

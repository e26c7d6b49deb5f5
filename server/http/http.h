/* The API's HTTP server, driven by the libuv loop. */
#ifndef WARPQ_SERVER_HTTP_HTTP_H
#define WARPQ_SERVER_HTTP_HTTP_H

#include <sys/queue.h>

#include "server/http/socket_set.h"
#include "server/http/tls.h"
#include "server/link/acceptor.h"
#include "server/service/users.h"

TAILQ_HEAD(connections, connection);

struct http {
    /* Set these, then start it. */
    struct service *service;
    struct tls tls;

    struct MHD_Daemon *daemon;
    uv_poll_t poll;
    uv_idle_t idle;
    struct acceptor acceptor;

    /* There are more sockets than users' requests may take, so a newcomer always finds one. */
    unsigned max_requests, max_sockets, sockets;
    struct connections claimed, unclaimed; /* The second is oldest first. */
    struct connections shaking;            /* Whose handshakes go on in the next run. */
    struct socket_set hang_ups, handshakes;

    struct holdings held, held_by_strangers; /* The first is everybody's. */
    unsigned unanswered;                     /* Requests whose reply has not wholly left. */
    bool is_closing;
};

/* Takes over `fd`, which is listening. Its clients will take at most `max_sockets` descriptors, and
 * their downloads about as many again. */
enum status http_start(struct http *http, int fd, unsigned max_sockets, struct error *err);

/* Makes the server run again soon, as it must after a connection is resumed. */
void http_wake(struct http *http);

#endif

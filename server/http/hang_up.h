/* Notices clients that have left, which libmicrohttpd does not while their connections are
 * suspended. Their waits are cut short, and their jobs go on. */
#ifndef WARPQ_SERVER_HTTP_HANG_UP_H
#define WARPQ_SERVER_HTTP_HANG_UP_H

#include "server/http/connection.h"

/* Makes the kernel find out about peers that vanish without a word, in about `seconds`. The
 * connections that `listener` accepts inherit this. */
void hang_up_keep_alive(int listener, double seconds);

/* For a new connection. */
void hang_up_watch(struct connection *connection);

/* For the set's events, once the server has run and closed what it could. */
void hang_ups_notice(struct http *http);

/* Call this when a wait begins. A client that has closed its side may still be listening. */
void hang_up_probe(struct connection *connection);

/* Call this after the server has read. When a client's last bytes and its hang-up come together,
 * libmicrohttpd reads the bytes and waits for another epoll edge. This makes one. */
void hang_up_repeat(const struct connection *connection);

#endif

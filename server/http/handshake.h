/* Paces TLS handshakes. While one waits for its client, libmicrohttpd 0.9.75 tries it again and
 * again, at the cost of a whole core; so between steps its connection is parked. A step may take
 * milliseconds, so only a few are let into each turn of the loop. */
#ifndef WARPQ_SERVER_HTTP_HANDSHAKE_H
#define WARPQ_SERVER_HTTP_HANDSHAKE_H

#include "server/http/connection.h"

enum status handshakes_start(struct http *http, struct error *err);

/* Call the first for a new connection, and the second after each run of the server. */
void handshake_park(struct connection *connection);
void handshakes_park_unfinished(struct http *http);

/* For a connection with a session. */
bool handshake_is_complete(const struct connection *connection);

/* Both are harmless where there is none under way. */
void handshake_resume(struct connection *connection);
void handshake_forget(struct connection *connection);

#endif

/* A client's connection. Whenever it is the client's turn, the client has a deadline. Unless a
 * user's request has claimed the connection, it gives way to a newer one when sockets are short. */
#ifndef WARPQ_SERVER_HTTP_CONNECTION_H
#define WARPQ_SERVER_HTTP_CONNECTION_H

#include <microhttpd.h>

#include "server/http/http.h"

/* A head, and the rest of a refused body, get --client-timeout in all. The other two get it again
 * and again, while they keep up the least rate. */
enum client_turn { TURN_HEAD, TURN_BODY, TURN_REPLY, TURN_REFUSED_BODY };

struct connection {
    struct http *http;
    struct MHD_Connection *mhd;
    int fd;
    struct request *request; /* The one under way, or NULL. */
    TAILQ_ENTRY(connection) link;
    bool is_claimed, was_used, is_dropped;
    bool path_misleads, query_has_nul; /* Of the latest URL; see `request_note_url`. */

    enum client_turn turn;
    uv_timer_t deadline;
    uint64_t body_bytes;  /* Since the deadline was set. Whoever takes them adds to it. */
    uint64_t acked_bytes; /* In all, when a reply last met its deadline. */

    bool has_hung_up, was_probed; /* See hang_up.h. */

    gnutls_session_t session; /* NULL for plain HTTP. */
    struct identity *identity;
    enum { HANDSHAKE_OVER, HANDSHAKE_PARKED, HANDSHAKE_RUNNING } handshake;
    bool has_spoken;
    TAILQ_ENTRY(connection) among_shaking;
};

/* libmicrohttpd's callback. */
void connection_notify(void *http, struct MHD_Connection *mhd, void **state,
                       enum MHD_ConnectionNotificationCode change);
struct connection *connection_of(struct MHD_Connection *mhd);

void connection_await(struct connection *connection, enum client_turn turn);
void connection_suspend(struct connection *connection);
void connection_resume(struct connection *connection);

void connection_set_claimed(struct connection *connection, bool is_claimed);

/* Writes a last reply past libmicrohttpd, which can send none in the middle of a body or without a
 * request. No other may be under way. It is short, so it fits the socket of any client that reads.
 */
void connection_refuse(struct connection *connection, unsigned status, const struct error *err);

/* Nothing more is taken from it, and it closes as soon as it is not suspended. */
void connection_drop(struct connection *connection);

/* Drops one that has no claim. A client that has had no reply on it yet is told why. */
void connection_turn_away(struct connection *connection, const struct error *why);

#endif

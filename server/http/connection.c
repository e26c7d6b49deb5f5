#include "server/http/connection.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/http/bytes_acked.h"
#include "server/http/handshake.h"
#include "server/http/reply.h"

enum { LEAST_BYTES_PER_S = 1024 };

static struct connections *list_of(const struct connection *connection)
{
    return connection->is_claimed ? &connection->http->claimed : &connection->http->unclaimed;
}

static void unlist(struct connection *connection)
{
    if (connection->is_dropped)
        return;
    connection->is_dropped = true;
    TAILQ_REMOVE(list_of(connection), connection, link);
    connection->http->sockets--;
}

void connection_set_claimed(struct connection *connection, bool is_claimed)
{
    if (connection->is_dropped)
        return;
    TAILQ_REMOVE(list_of(connection), connection, link);
    connection->is_claimed = is_claimed;
    TAILQ_INSERT_TAIL(list_of(connection), connection, link);
}

void connection_drop(struct connection *connection)
{
    unlist(connection);
    /* Else the kernel would keep the rest of the reply for minutes. */
    if (connection->turn == TURN_REPLY)
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                   sizeof(struct linger));
    shutdown(connection->fd, SHUT_RDWR);
    handshake_resume(connection);
}

void connection_refuse(struct connection *connection, unsigned status, const struct error *err)
{
    char *reply = reply_print_refusal(status, err, connection->request);
    if (connection->session && handshake_is_complete(connection)) {
        gnutls_record_send(connection->session, reply, strlen(reply));
        gnutls_bye(connection->session, GNUTLS_SHUT_WR);
    } else {
        send(connection->fd, reply, strlen(reply), 0);
    }
    shutdown(connection->fd, SHUT_WR);
    free(reply);
}

void connection_turn_away(struct connection *connection, const struct error *why)
{
    if (!connection->was_used && (!connection->session || handshake_is_complete(connection)))
        connection_refuse(connection, status_http(why->status), why);
    connection_drop(connection);
}

/* By the client's acknowledgements, since a socket takes megabytes of a reply that nobody reads. */
static uint64_t take_bytes_read(struct connection *connection)
{
    uint64_t bytes = bytes_acked(connection->fd) - connection->acked_bytes;
    connection->acked_bytes += bytes;
    return bytes;
}

static void time_is_up(uv_timer_t *deadline)
{
    struct connection *connection = deadline->data;
    double timeout_s = connection->http->service->settings.client_timeout_s;
    uint64_t moved = connection->turn == TURN_BODY    ? connection->body_bytes
                     : connection->turn == TURN_REPLY ? take_bytes_read(connection)
                                                      : 0;
    if ((double)moved >= LEAST_BYTES_PER_S * timeout_s) {
        connection_await(connection, connection->turn);
        return;
    }
    if (connection->turn == TURN_BODY) {
        struct error err;
        error_set(&err, WQ_TIMEOUT,
                  "the body came at under %d bytes a second for %g s (--client-timeout)",
                  LEAST_BYTES_PER_S, timeout_s);
        connection_refuse(connection, MHD_HTTP_REQUEST_TIMEOUT, &err);
    }
    connection_drop(connection);
}

void connection_await(struct connection *connection, enum client_turn turn)
{
    double timeout_s = connection->http->service->settings.client_timeout_s;
    connection->turn = turn;
    connection->body_bytes = 0;
    uv_timer_start(&connection->deadline, time_is_up, (uint64_t)ceil(1e3 * timeout_s), 0);
}

void connection_suspend(struct connection *connection)
{
    uv_timer_stop(&connection->deadline);
    MHD_suspend_connection(connection->mhd);
}

void connection_resume(struct connection *connection)
{
    connection_await(connection, connection->turn);
    MHD_resume_connection(connection->mhd);
    http_wake(connection->http);
}

static struct connection *connection_new(struct http *http, struct MHD_Connection *mhd)
{
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){
        .http = http,
        .mhd = mhd,
        .fd = MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
    if (http->tls.identity) {
        connection->session =
            MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
        connection->identity = tls_equip(&http->tls, connection->session);
    }
    TAILQ_INSERT_TAIL(&http->unclaimed, connection, link);
    http->sockets++;
    uv_timer_init(http->service->loop, &connection->deadline);
    connection->deadline.data = connection;
    connection_await(connection, TURN_HEAD);
    return connection;
}

static void free_connection(uv_handle_t *deadline)
{
    struct connection *connection = deadline->data;
    identity_release(connection->identity);
    free(connection);
}

void connection_notify(void *http, struct MHD_Connection *mhd, void **state,
                       enum MHD_ConnectionNotificationCode change)
{
    if (change == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = connection_new(http, mhd);
        return;
    }
    struct connection *connection = *state;
    unlist(connection);
    handshake_forget(connection);
    uv_close((uv_handle_t *)&connection->deadline, free_connection);
}

struct connection *connection_of(struct MHD_Connection *mhd)
{
    return MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

#include "server/http/handshake.h"

#include <ctype.h>

#include "proto/base.h"

enum { STEPS_A_TURN = 4 };

void handshake_park(struct connection *connection)
{
    bool writes = connection->has_spoken && gnutls_record_get_direction(connection->session);
    connection->handshake = HANDSHAKE_PARKED;
    MHD_suspend_connection(connection->mhd);
    if (!socket_set_add(&connection->http->handshakes, connection->fd, writes ? EPOLLOUT : EPOLLIN,
                        connection))
        connection_drop(connection);
}

void handshake_resume(struct connection *connection)
{
    struct http *http = connection->http;
    if (connection->handshake != HANDSHAKE_PARKED)
        return;
    connection->handshake = HANDSHAKE_RUNNING;
    socket_set_remove(&http->handshakes, connection->fd);
    TAILQ_INSERT_HEAD(&http->shaking, connection, among_shaking);
    MHD_resume_connection(connection->mhd);
    http_wake(http);
}

void handshake_forget(struct connection *connection)
{
    if (connection->handshake == HANDSHAKE_RUNNING)
        TAILQ_REMOVE(&connection->http->shaking, connection, among_shaking);
    connection->handshake = HANDSHAKE_OVER;
}

/* A session has a description once its handshake is complete. */
bool handshake_is_complete(const struct connection *connection)
{
    char *description = gnutls_session_get_desc(connection->session);
    bool has_one = description;
    gnutls_free(description);
    return has_one;
}

void handshakes_park_unfinished(struct http *http)
{
    for (struct connection *next = TAILQ_FIRST(&http->shaking); next;) {
        struct connection *connection = next;
        next = TAILQ_NEXT(connection, among_shaking);
        handshake_forget(connection);
        if (!connection->is_dropped && !handshake_is_complete(connection))
            handshake_park(connection);
    }
}

/* A method's name, where a TLS record's type should be. */
static void refuse_plain_http(struct connection *connection)
{
    unsigned char first = 0;
    if (recv(connection->fd, &first, 1, MSG_PEEK) != 1 || !isupper(first))
        return;
    struct error err;
    error_set(&err, WQ_MALFORMED, "this port speaks HTTPS; begin the URL with https://");
    connection_refuse(connection, MHD_HTTP_BAD_REQUEST, &err);
    connection_drop(connection);
}

static void resume_some(uv_poll_t *poll, int result, int events)
{
    (void)result, (void)events;
    struct http *http = poll->data;
    struct epoll_event ready[STEPS_A_TURN];
    int count = epoll_wait(http->handshakes.fd, ready, STEPS_A_TURN, 0);
    for (int i = 0; i < count; i++) {
        struct connection *connection = ready[i].data.ptr;
        if (!connection->has_spoken)
            refuse_plain_http(connection);
        connection->has_spoken = true;
        handshake_resume(connection);
    }
}

enum status handshakes_start(struct http *http, struct error *err)
{
    TAILQ_INIT(&http->shaking);
    return socket_set_start(&http->handshakes, http->service->loop, resume_some, http, err);
}

#include "server/http/http.h"

#include <inttypes.h>
#include <limits.h>

#include "proto/log.h"
#include "server/http/handshake.h"
#include "server/http/hang_up.h"
#include "server/http/request.h"

enum { DEFAULT_CONNECTIONS = 20000, SPARE_SOCKETS = 256 };

/* As many as a short request takes, so that it waits for the loop's other work only once. */
enum { PASSES_A_TURN = 4 };

static void run(struct http *http);

static void on_poll(uv_poll_t *poll, int result, int events)
{
    (void)result, (void)events;
    run(poll->data);
}

static void on_idle(uv_idle_t *idle)
{
    run(idle->data);
}

void http_wake(struct http *http)
{
    /* Not a timer of 0 ms: one that re-arms itself starves the loop's other work. */
    uv_idle_start(&http->idle, on_idle);
}

static void run(struct http *http)
{
    uv_idle_stop(&http->idle);
    for (int pass = 0; pass < PASSES_A_TURN; pass++) {
        MHD_run(http->daemon);
        handshakes_park_unfinished(http);
        MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
        /* The deadlines are ours, so it names a time only when it has more to do. */
        if (MHD_get_timeout(http->daemon, &timeout_ms) == MHD_NO)
            return;
    }
    http_wake(http);
}

static void on_hang_ups(uv_poll_t *poll, int result, int events)
{
    (void)result, (void)events;
    run(poll->data);
    hang_ups_notice(poll->data);
}

static void make_room(struct http *http)
{
    if (http->sockets < http->max_sockets)
        return;
    struct error why;
    error_set(&why, WQ_BUSY,
              "all of the daemon's %u connections are in use (--max-connections), and this one had "
              "sent no request yet",
              http->max_requests);
    connection_turn_away(TAILQ_FIRST(&http->unclaimed), &why);
}

static void admit(struct acceptor *acceptor, int fd, const struct sockaddr *peer, socklen_t size)
{
    struct http *http = CONTAINER_OF(acceptor, struct http, acceptor);
    make_room(http);
    if (MHD_add_connection(http->daemon, fd, peer, size) != MHD_YES)
        return;
    struct connection *connection = TAILQ_LAST(&http->unclaimed, connections);
    hang_up_watch(connection);
    if (connection->session && !connection->is_dropped)
        handshake_park(connection);
    http_wake(http);
}

static void choose_limits(struct http *http, unsigned max_sockets)
{
    int64_t wanted = http->service->settings.max_connections;
    unsigned spare = (unsigned)min_u64(divide_up(max_sockets, 4), SPARE_SOCKETS);
    http->max_requests =
        (unsigned)min_u64(wanted ? (uint64_t)wanted : DEFAULT_CONNECTIONS, max_sockets - spare);
    http->max_sockets = http->max_requests + spare;
    if (wanted > http->max_requests)
        log_warning("allowing %u connections, not %" PRId64
                    "; raise the daemon's hard limit of open files",
                    http->max_requests, wanted);
}

/* The server wants a source of certificates, but each session is given ours in its place. */
static int find_no_certificate(void)
{
    return -1;
}

static enum status start_server(struct http *http, struct error *err)
{
    struct MHD_OptionItem for_tls[] = {
        {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_CERT_CALLBACK2, 0, __extension__(void *) find_no_certificate},
        {MHD_OPTION_END, 0, NULL}};
    bool has_tls = http->tls.identity;
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_NO_LISTEN_SOCKET |
            (has_tls ? MHD_USE_TLS : 0),
        0, NULL, NULL, request_advance, http, MHD_OPTION_NOTIFY_COMPLETED, request_complete, http,
        MHD_OPTION_URI_LOG_CALLBACK, request_note_url, NULL, MHD_OPTION_NOTIFY_CONNECTION,
        connection_notify, http, MHD_OPTION_CONNECTION_LIMIT, UINT_MAX,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_ARRAY,
        has_tls ? for_tls : &for_tls[COUNT_OF(for_tls) - 1], MHD_OPTION_END);
    return http->daemon ? WQ_OK : FAIL(err, WQ_INTERNAL, "cannot start the HTTP server");
}

enum status http_start(struct http *http, int fd, unsigned max_sockets, struct error *err)
{
    uv_loop_t *loop = http->service->loop;
    choose_limits(http, max_sockets);
    TAILQ_INIT(&http->claimed);
    TAILQ_INIT(&http->unclaimed);
    TRY(start_server(http, err));
    uv_poll_init(loop, &http->poll,
                 MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_idle_init(loop, &http->idle);
    http->poll.data = http->idle.data = http;
    uv_poll_start(&http->poll, UV_READABLE, on_poll);
    TRY(handshakes_start(http, err));
    TRY(socket_set_start(&http->hang_ups, loop, on_hang_ups, http, err));
    hang_up_keep_alive(fd, http->service->settings.client_timeout_s);
    http->acceptor = (struct acceptor){.callers = "clients", .on_connection = admit};
    return acceptor_start(&http->acceptor, loop, fd, err);
}

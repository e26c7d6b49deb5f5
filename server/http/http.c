#include "server/http/http.h"

#include "server/http/request.h"

/* Only for a client that stops in mid-request or idles; one that waits on us is suspended. */
enum { IDLE_TIMEOUT_S = 120 };

static void run(struct http *http);

static void on_poll(uv_poll_t *poll, int result, int events)
{
    (void)result, (void)events;
    run(poll->data);
}

static void on_timer(uv_timer_t *timer)
{
    run(timer->data);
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
    uv_timer_stop(&http->timer);
    MHD_run(http->daemon);
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    if (MHD_get_timeout(http->daemon, &timeout_ms) != MHD_YES)
        return;
    if (timeout_ms == 0)
        http_wake(http);
    else
        uv_timer_start(&http->timer, on_timer, timeout_ms, 0);
}

enum status http_start(struct http *http, int fd, struct error *err)
{
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, request_advance, http,
        MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_NOTIFY_COMPLETED, request_complete, http,
        MHD_OPTION_CONNECTION_LIMIT, http->max_connections, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, MHD_OPTION_END);
    if (!http->daemon)
        return FAIL(err, WQ_INTERNAL, "cannot start the HTTP server");
    uv_loop_t *loop = http->service->loop;
    uv_poll_init(loop, &http->poll,
                 MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_timer_init(loop, &http->timer);
    uv_idle_init(loop, &http->idle);
    http->poll.data = http->timer.data = http->idle.data = http;
    uv_poll_start(&http->poll, UV_READABLE, on_poll);
    http_wake(http);
    return WQ_OK;
}

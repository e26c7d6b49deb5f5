#include "server/http/hang_up.h"

#include <math.h>
#include <netinet/tcp.h>

#include "server/http/request.h"
#include "server/service/waits.h"

enum { EVENTS_A_TURN = 64, KEEPALIVE_PROBES = 4, KERNELS_MAX_KEEPALIVE_S = 32767 };

static void set_seconds(int fd, int option, double seconds)
{
    int whole = (int)fmin(ceil(seconds), KERNELS_MAX_KEEPALIVE_S);
    setsockopt(fd, IPPROTO_TCP, option, &whole, sizeof whole);
}

void hang_up_keep_alive(int listener, double seconds)
{
    setsockopt(listener, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(listener, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    set_seconds(listener, TCP_KEEPIDLE, seconds / 2);
    set_seconds(listener, TCP_KEEPINTVL, seconds / 2 / KEEPALIVE_PROBES);
}

void hang_up_watch(struct connection *connection)
{
    if (!socket_set_add(&connection->http->hang_ups, connection->fd, EPOLLRDHUP | EPOLLET,
                        connection))
        connection_drop(connection);
}

/* Only data tells the two apart: a socket that is closed answers it with a reset. One urgent byte
 * is no part of the stream, so a client that is still there never reads it. */
void hang_up_probe(struct connection *connection)
{
    if (!connection->has_hung_up || connection->was_probed)
        return;
    connection->was_probed = true;
    send(connection->fd, "\n", 1, MSG_OOB);
}

void hang_up_repeat(const struct connection *connection)
{
    if (connection->has_hung_up)
        shutdown(connection->fd, SHUT_RD);
}

static void notice(struct connection *connection, bool is_gone)
{
    struct request *request = connection->request;
    if (!connection->has_hung_up) {
        connection->has_hung_up = true;
        hang_up_repeat(connection);
    }
    if (request && is_gone)
        asker_hurry(&request->asker);
    else if (request && request->asker.wait)
        hang_up_probe(connection);
}

void hang_ups_notice(struct http *http)
{
    struct epoll_event events[EVENTS_A_TURN];
    int count = epoll_wait(http->hang_ups.fd, events, EVENTS_A_TURN, 0);
    for (int i = 0; i < count; i++)
        notice(events[i].data.ptr, events[i].events & (EPOLLHUP | EPOLLERR));
}

#include "server/link/listener.h"

#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"

enum status listener_parse(const char *text, struct listener *listener, struct error *err)
{
    const char *colon = strrchr(text, ':');
    char *end = NULL;
    long port = colon ? strtol(colon + 1, &end, 10) : -1;
    if (!colon || colon == text || end == colon + 1 || *end || port < 0 || port > UINT16_MAX)
        return FAIL(err, WQ_INVALID, "'%s' is not an address such as 127.0.0.1:7700", text);
    size_t bracket = text[0] == '[' && colon[-1] == ']';
    *listener = (struct listener){.port = (int)port, .fd = -1};
    text_copy(listener->host,
              min_u64(sizeof listener->host, (size_t)(colon - text) - 2 * bracket + 1),
              text + bracket);
    return WQ_OK;
}

static bool is_loopback(const char *numeric_host)
{
    return strncmp(numeric_host, "127.", 4) == 0 || strcmp(numeric_host, "::1") == 0;
}

static enum status open_at(struct listener *listener, const struct addrinfo *address,
                           bool loopback_only, struct error *err)
{
    getnameinfo(address->ai_addr, address->ai_addrlen, listener->host, sizeof listener->host, NULL,
                0, NI_NUMERICHOST);
    listener->wildcard =
        strcmp(listener->host, "0.0.0.0") == 0 || strcmp(listener->host, "::") == 0;
    listener->loopback = is_loopback(listener->host);
    if (loopback_only && !listener->loopback)
        return FAIL(err, WQ_INVALID,
                    "--no-auth allows only loopback addresses, and %s is not one: "
                    "anyone who could reach it could run jobs and read data",
                    listener->host);

    int yes = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    listener->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener->fd < 0 ||
        setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(listener->fd, address->ai_addr, address->ai_addrlen) != 0 ||
        listen(listener->fd, SOMAXCONN) != 0 ||
        getsockname(listener->fd, (struct sockaddr *)&bound, &size) != 0)
        return FAIL_ERRNO(err, "listen on %s port %d", listener->host, listener->port);
    char port[NI_MAXSERV] = "";
    getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof port, NI_NUMERICSERV);
    listener->port = (int)strtol(port, NULL, 10);
    return WQ_OK;
}

enum status listener_open(struct listener *listener, bool loopback_only, struct error *err)
{
    char port[NI_MAXSERV];
    snprintf(port, sizeof port, "%d", listener->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *address = NULL;
    int result = getaddrinfo(listener->host, port, &hints, &address);
    if (result != 0)
        return FAIL(err, WQ_INVALID, "cannot find the host '%.200s': %s", listener->host,
                    gai_strerror(result));
    enum status status = open_at(listener, address, loopback_only, err);
    freeaddrinfo(address);
    return status;
}

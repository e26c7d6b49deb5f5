#include "server/http/origin.h"

#include <arpa/inet.h>
#include <string.h>

#include "server/http/routes.h"

#define WHY "the daemon runs with --no-auth, so it "

/* Gives what follows the host of "HOST" or "HOST:PORT", or NULL unless the host is this machine. */
static const char *skip_loopback(const char *authority)
{
    char host[INET6_ADDRSTRLEN];
    size_t length = *authority == '[' ? strcspn(authority, "]") + 1 : strcspn(authority, ":");
    if (length >= sizeof host || length > strlen(authority))
        return NULL;
    text_copy(host, length + 1, authority);
    struct in_addr address;
    bool is_loopback =
        strcasecmp(host, "localhost") == 0 || strcmp(host, "[::1]") == 0 ||
        (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
    const char *port = authority + length;
    bool is_port = !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    return is_loopback && is_port ? port : NULL;
}

/* By the port that the client dialled, which through a tunnel is not the one that we listen on. */
static bool is_own(const char *origin, const char *scheme, const char *dialled_port)
{
    if (strncasecmp(origin, scheme, strlen(scheme)) != 0)
        return false;
    const char *port = skip_loopback(origin + strlen(scheme));
    return port && dialled_port && strcmp(port, dialled_port) == 0;
}

static bool header_is(const struct request *request, const char *name, const char *value)
{
    const char *found = request_header(request, name);
    return found && strcasecmp(found, value) == 0;
}

/* A browser sends no Origin with an image's or a script's GET. A link may lead to a public page. */
static bool is_sent_by_other_site(const struct request *request)
{
    bool is_visit = request->route && request->route->access == ACCESS_PUBLIC &&
                    header_is(request, "Sec-Fetch-Dest", "document");
    return !is_visit && (header_is(request, "Sec-Fetch-Site", "cross-site") ||
                         header_is(request, "Sec-Fetch-Site", "same-site"));
}

enum status origin_check(const struct request *request, struct error *err)
{
    const struct settings *settings = &request->asker.service->settings;
    if (!settings->no_auth)
        return WQ_OK;
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    const char *origin = request_header(request, MHD_HTTP_HEADER_ORIGIN);
    const char *port = host ? skip_loopback(host) : NULL;
    if (host && !port)
        return FAIL(err, WQ_FORBIDDEN,
                    WHY "answers only to localhost, 127.x.x.x and [::1], not to the Host '%.100s'",
                    host);
    if (origin && !is_own(origin, settings->tls_cert ? "https://" : "http://", port))
        return FAIL(err, WQ_FORBIDDEN, WHY "serves no page but its own, and the Origin is '%.100s'",
                    origin);
    if (is_sent_by_other_site(request))
        return FAIL(err, WQ_FORBIDDEN,
                    WHY
                    "serves no page but its own, and Sec-Fetch-Site says that another sent this");
    return WQ_OK;
}

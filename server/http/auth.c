#include "server/http/auth.h"

#include <string.h>

#include "server/http/routes.h"
#include "server/service/users.h"
#include "server/service/waits.h"

static enum status find_token(const struct request *request, const struct token_row **row,
                              struct error *err)
{
    static const char scheme[] = "Bearer ";
    const char *header = request_header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (!header || strncasecmp(header, scheme, strlen(scheme)) != 0)
        return FAIL(err, WQ_UNAUTHORIZED,
                    "send the header 'Authorization: Bearer TOKEN'; `warpq env` prints the token");
    *row = keyring_find(&request->asker.service->keyring, header + strlen(scheme));
    return *row ? WQ_OK
                : FAIL(err, WQ_UNAUTHORIZED,
                       "the token is wrong or has been revoked; an admin makes tokens, and `warpq "
                       "env` prints the first");
}

enum status auth_identify(struct request *request, struct error *err)
{
    static const struct token_row unasked = {.user = FIRST_USER, .role = ROLE_ADMIN};
    struct asker *asker = &request->asker;
    const struct token_row *row = &unasked;
    if (!asker->service->settings.no_auth)
        TRY(find_token(request, &row, err));
    request->revocations = asker->service->keyring.revocations;
    asker->user = users_get(asker->service, row->user);
    asker->role = row->role;
    asker->owner = asker->user->name;
    asker->scope = row->role == ROLE_USER ? asker->owner : NULL;
    return WQ_OK;
}

bool auth_role_may(enum role role, const struct route *route)
{
    return route->access == ACCESS_ADMINS ? role == ROLE_ADMIN
                                          : route->access != ACCESS_USERS || role != ROLE_VIEWER;
}

enum status auth_check_role(const struct request *request, struct error *err)
{
    const struct route *route = request->route;
    enum role role = request->asker.role;
    if (auth_role_may(role, route))
        return WQ_OK;
    if (route->access == ACCESS_ADMINS)
        return FAIL(err, WQ_FORBIDDEN, "only an admin may %s %s, and this token is a %s's",
                    route->method, route->path, role_names[role]);
    return FAIL(err, WQ_FORBIDDEN,
                "this token is a viewer's, which shows jobs' states and metrics, but no data, "
                "and changes nothing");
}

enum status auth_confirm(struct request *request, struct error *err)
{
    const struct service *service = request->asker.service;
    const struct token_row *row = NULL;
    if (!request->asker.user || service->settings.no_auth ||
        request->revocations == service->keyring.revocations)
        return WQ_OK;
    return find_token(request, &row, err);
}

void auth_end_revoked_waits(struct http *http)
{
    struct error err;
    for (struct connection *at = TAILQ_FIRST(&http->claimed); at; at = TAILQ_NEXT(at, link))
        if (at->request && auth_confirm(at->request, &err) != WQ_OK)
            asker_hurry(&at->request->asker);
}

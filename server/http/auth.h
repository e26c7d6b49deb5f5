/* Who is asking, and whether their role may take the route. */
#ifndef WARPQ_SERVER_HTTP_AUTH_H
#define WARPQ_SERVER_HTTP_AUTH_H

#include "server/http/request.h"

/* Fills in who the request's asker is. */
enum status auth_identify(struct request *request, struct error *err);

bool auth_role_may(enum role role, const struct route *route);

/* Once it has its route. */
enum status auth_check_role(const struct request *request, struct error *err);

/* A request may outlast its token, as its body arrives or as it waits. */
enum status auth_confirm(struct request *request, struct error *err);

/* Cuts short the waits whose tokens are no longer valid. */
void auth_end_revoked_waits(struct http *http);

#endif

/* The admin's token that client.json holds. Whoever can read the state folder is never locked out:
 * if that token has been revoked or its file is lost, the next start makes another. */
#ifndef WARPQ_SERVER_SERVICE_FIRST_TOKEN_H
#define WARPQ_SERVER_SERVICE_FIRST_TOKEN_H

#include "server/service/service.h"

/* Before the store starts, and once the keyring is loaded. Sets the service's `first_token`. */
enum status first_token_open(struct service *service, struct database *database, struct error *err);

#endif

/* Takes up the state folder where the last daemon left it. */
#ifndef WARPQ_SERVER_SERVICE_STARTUP_H
#define WARPQ_SERVER_SERVICE_STARTUP_H

#include "server/service/service.h"

/* The service has its loop and its settings. The first keeps other daemons out, and the second
 * starts the store. */
enum status startup_claim_folder(struct service *service, struct error *err);
enum status startup_open_state(struct service *service, struct error *err);

/* Once the start has written all that it must, which may take the room that the reserve holds. */
void startup_finish(struct service *service);

#endif

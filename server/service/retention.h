/* Decides when to look for jobs that are not to be kept: when one is due, and soon after anything
 * is stored or deleted. An idle daemon has one timer, or none. */
#ifndef WARPQ_SERVER_SERVICE_RETENTION_H
#define WARPQ_SERVER_SERVICE_RETENTION_H

#include "server/service/service.h"

/* Before the store starts. It sets `keep_for_us`, from the settings or from the folder. */
enum status retention_start(struct service *service, struct database *database, struct error *err);

/* What some user holds has changed. */
void retention_hear(struct service *service);

#endif

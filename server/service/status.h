/* What the service says about itself. */
#ifndef WARPQ_SERVER_SERVICE_STATUS_H
#define WARPQ_SERVER_SERVICE_STATUS_H

#include "proto/arch.h"
#include "server/service/service.h"

void status_scrape(struct asker *asker);

/* WQ_UNAVAILABLE unless some worker can take jobs. */
enum status status_check_ready(const struct service *service, struct error *err);

/* The caller frees the text. */
char *status_describe_ops(void);
char *status_describe_occupancy(const struct arch *arch, struct demand demand);

#endif

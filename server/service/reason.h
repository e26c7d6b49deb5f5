/* Why a queued job waits. */
#ifndef WARPQ_SERVER_SERVICE_REASON_H
#define WARPQ_SERVER_SERVICE_REASON_H

#include <stdio.h>

#include "server/core/record.h"
#include "server/service/service.h"

/* {"code", "message"}, or null if it is not queued. */
void reason_print(FILE *out, const struct job_record *record, const struct service *service);

#endif

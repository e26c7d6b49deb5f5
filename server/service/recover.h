/* Makes the jobs that had not ended live again, after a restart. */
#ifndef WARPQ_SERVER_SERVICE_RECOVER_H
#define WARPQ_SERVER_SERVICE_RECOVER_H

#include "server/service/service.h"

/* Call before the store starts, and before the folder is swept. */
enum status recover_jobs(struct service *service, struct database *database, struct error *err);

#endif

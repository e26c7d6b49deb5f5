/* Removes the files in arrays/ that the database does not know, which a crash has stranded. */
#ifndef WARPQ_SERVER_SERVICE_SWEEP_H
#define WARPQ_SERVER_SERVICE_SWEEP_H

#include "server/service/service.h"

/* Before the store starts. A folder with very many files is finished while the daemon serves.
 * Nothing is removed unless the database has answered for every file. */
enum status sweep_start(struct service *service, struct database *database, struct error *err);

#endif

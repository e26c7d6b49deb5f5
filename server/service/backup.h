/* Makes a backup while the daemon serves. It holds all that was committed when it was asked for.
 * Commits go on meanwhile, into the database's log, while the pool copies the file itself. */
#ifndef WARPQ_SERVER_SERVICE_BACKUP_H
#define WARPQ_SERVER_SERVICE_BACKUP_H

#include "server/service/service.h"

void backup_make(struct asker *asker);

/* Removes an array's file, though not before a backup that is being made has linked to it. Takes
 * over `path`. */
void backup_discard(struct service *service, char *path);

/* Before the store stops: one that is being made gives up soon. */
void backup_abandon(struct service *service);

#endif

/* A worker's guest executor serves one user, and replacing it takes as long as thousands of tiny
 * jobs. So users' code keeps to the seats that have its owner's guest, and a seat that is in use
 * changes hands only by turns. Gangs take no notice of this. */
#ifndef WARPQ_SERVER_CORE_TURNS_H
#define WARPQ_SERVER_CORE_TURNS_H

#include "server/core/cluster.h"

/* For a job of one GPU with user code. Takes from `open` the seats that are kept for other users,
 * and leaves the rest of other users' in SET_FOREIGN. Returns whether one of the former has room;
 * the users of such seats have the cluster's `searches` as their `kept_in`. */
bool turns_keep_clear(struct cluster *cluster, const struct ticket *ticket, uint64_t *open);

#endif

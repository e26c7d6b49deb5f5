/* Sorts a cluster's seats into nested zones, one kind for each distance: NVLink islands, groups of
 * peers, hosts and pools. No two seats of a zone are further apart than its distance, and its
 * places are consecutive. */
#ifndef WARPQ_SERVER_CORE_ZONES_H
#define WARPQ_SERVER_CORE_ZONES_H

#include "server/core/cluster.h"

/* Orders the places and sets their `zone_end`, now that `changed` has joined or left. */
void zones_lay_out(struct cluster *cluster, const struct seat *changed);

#endif

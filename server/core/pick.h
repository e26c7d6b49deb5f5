/* Picks seats that lie in one pool, as close together as it can. */
#ifndef WARPQ_SERVER_CORE_PICK_H
#define WARPQ_SERVER_CORE_PICK_H

#include "server/core/cluster.h"

/* Takes the narrowest zone that has enough of `among`. Of several, it takes the one where fewest
 * are busy, and then the fullest, which keeps others whole for larger gangs. Returns that zone's
 * distance; or DISTANCE_COUNT if no pool has enough, and then `seats` is untouched. They come in no
 * order, and may be NULL. */
enum distance pick_closest(struct cluster *cluster, const uint64_t *among, int count,
                           struct seat **seats);

/* The same, but that it minds only how many are busy. */
bool pick_soonest(struct cluster *cluster, const uint64_t *among, int count, struct seat **seats);

/* The pools that have enough take turns. */
bool pick_in_turn(struct cluster *cluster, const uint64_t *among, int count, uint64_t turn,
                  struct seat **seats);

#endif

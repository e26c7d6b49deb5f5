/* The part of a launch's fit that only the card can tell: how many blocks it holds at once. */
#ifndef WARPQ_WORKER_GUEST_GRID_H
#define WARPQ_WORKER_GUEST_GRID_H

#include "worker/guest/launcher.h"

/* Sets the grid of a launcher whose kernel is loaded. */
enum status grid_choose(struct launcher *launcher, struct error *err);

#endif

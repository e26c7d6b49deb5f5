/* A store call that does nothing, and so is done once all that were made before it are. */
#ifndef WARPQ_SERVER_SERVICE_BARRIER_H
#define WARPQ_SERVER_SERVICE_BARRIER_H

#include "server/store/store.h"

struct store_call barrier_call(void (*done)(struct store_call *, const struct error *failure));

#endif

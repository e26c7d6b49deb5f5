/* A wait that an asker asked for can be cut short: they have left, or the daemon is stopping. They
 * are then answered as if its time were up. */
#ifndef WARPQ_SERVER_SERVICE_WAITS_H
#define WARPQ_SERVER_SERVICE_WAITS_H

#include "server/service/service.h"

/* Embed this. */
struct wait {
    void (*cut_short)(struct wait *); /* It must not answer before it returns. */
};

/* False if the asker will not wait. Else end it before answering. */
static inline bool wait_begin(struct asker *asker, struct wait *wait)
{
    if (asker->is_hurried)
        return false;
    asker->wait = wait;
    if (asker->rests)
        asker->rests(asker);
    return true;
}

static inline void wait_end(struct asker *asker)
{
    asker->wait = NULL;
}

/* Cuts short the wait that is under way, or the one to come. */
static inline void asker_hurry(struct asker *asker)
{
    asker->is_hurried = true;
    if (asker->wait)
        asker->wait->cut_short(asker->wait);
}

#endif

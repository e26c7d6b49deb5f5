/* The HTTP server for workers that cannot see the state folder. A connection has a thread of its
 * own, so no disk or slow worker holds up the loop. Those that find none free wait in line. */
#ifndef WARPQ_SERVER_HTTP_TRANSFERS_H
#define WARPQ_SERVER_HTTP_TRANSFERS_H

#include <stdatomic.h>
#include <uv.h>

#include "proto/error.h"

struct transfers {
    struct MHD_Daemon *daemon;
    unsigned max_served, max_waiting;
    atomic_uint served;
    uv_async_t vacancy;

    struct waiting_connection *first, *last;
    unsigned waiting;
    bool has_warned;
};

/* Its connections will take at most `max_fds` descriptors. */
enum status transfers_start(struct transfers *transfers, uv_loop_t *loop, unsigned max_fds,
                            struct error *err);

/* Takes over `fd`, a connection. */
void transfers_admit(struct transfers *transfers, int fd);

/* For any thread. While they are, a connection ends with its reply, so that idle ones never hold
 * more than half of the threads. */
static inline bool transfers_are_crowded(const struct transfers *transfers)
{
    return transfers->served > transfers->max_served / 2;
}

#endif

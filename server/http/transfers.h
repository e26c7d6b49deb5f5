/* The HTTP server for workers that cannot see the state folder; see docs/remote-data.md. Each
 * connection has a thread of its own, so a disk or a slow worker never holds up the loop. */
#ifndef WARPQ_SERVER_HTTP_TRANSFERS_H
#define WARPQ_SERVER_HTTP_TRANSFERS_H

#include "proto/error.h"

struct transfers {
    struct MHD_Daemon *daemon;
};

enum status transfers_start(struct transfers *transfers, unsigned max_connections,
                            struct error *err);

/* Takes over `fd`, a connection. */
void transfers_admit(struct transfers *transfers, int fd);

#endif

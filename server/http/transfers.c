#include "server/http/transfers.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/log.h"
#include "server/http/file_request.h"

/* A body is handed over in parts of half this, and each part costs a write. */
#define CONNECTION_BYTES KIB(512)

enum { IDLE_TIMEOUT_S = 20, MAX_THREADS = 512 };

struct waiting_connection {
    struct waiting_connection *next;
    int fd;
};

static void serve(struct transfers *transfers, int fd)
{
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof peer;
    getpeername(fd, (struct sockaddr *)&peer, &size);
    transfers->served++;
    if (MHD_add_connection(transfers->daemon, fd, (struct sockaddr *)&peer, size) != MHD_YES)
        transfers->served--;
}

static void serve_waiting(uv_async_t *vacancy)
{
    struct transfers *transfers = CONTAINER_OF(vacancy, struct transfers, vacancy);
    while (transfers->first && transfers->served < transfers->max_served) {
        struct waiting_connection *first = transfers->first;
        transfers->first = first->next;
        transfers->waiting--;
        serve(transfers, first->fd);
        free(first);
    }
}

static void note_change(void *context, struct MHD_Connection *connection, void **state,
                        enum MHD_ConnectionNotificationCode change)
{
    (void)connection, (void)state;
    struct transfers *transfers = context;
    if (change != MHD_CONNECTION_NOTIFY_CLOSED)
        return;
    transfers->served--;
    uv_async_send(&transfers->vacancy);
}

void transfers_admit(struct transfers *transfers, int fd)
{
    if (transfers->waiting >= transfers->max_waiting) {
        if (!transfers->has_warned)
            log_warning("turning workers' transfers away, since %u are waiting; raise the daemon's "
                        "hard limit of open files",
                        transfers->waiting);
        transfers->has_warned = true;
        close(fd);
        return;
    }
    struct waiting_connection *last = NEW(struct waiting_connection);
    last->fd = fd;
    *(transfers->first ? &transfers->last->next : &transfers->first) = last;
    transfers->last = last;
    transfers->waiting++;
    serve_waiting(&transfers->vacancy);
}

enum status transfers_start(struct transfers *transfers, uv_loop_t *loop, unsigned max_fds,
                            struct error *err)
{
    signal(SIGIO, SIG_IGN); /* See proto/path_file.h. */
    /* One that is served may hold a file as well as its socket. */
    transfers->max_served = (unsigned)min_u64(divide_up(max_fds, 16), MAX_THREADS);
    transfers->max_waiting = max_fds - 2 * transfers->max_served;
    uv_async_init(loop, &transfers->vacancy, serve_waiting);
    transfers->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_NO_LISTEN_SOCKET |
            MHD_USE_ITC,
        0, NULL, NULL, file_request_advance, transfers, MHD_OPTION_NOTIFY_COMPLETED,
        file_request_complete, NULL, MHD_OPTION_NOTIFY_CONNECTION, note_change, transfers,
        MHD_OPTION_CONNECTION_LIMIT, max_fds, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_BYTES, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S,
        MHD_OPTION_END);
    return transfers->daemon ? WQ_OK
                             : FAIL(err, WQ_INTERNAL, "cannot start the workers' HTTP server");
}

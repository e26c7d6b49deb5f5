#include "server/service/strays.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/state.h"
#include "server/service/attempt.h"
#include "server/service/barrier.h"
#include "server/store/folder.h"

/* Time for a killed executor to die, and for the rest of its gang to be called off. */
enum { DELAY_MS = 3000 };

struct stray_sweep {
    struct service *service;
    uv_timer_t delay;
    bool is_due_again;
    char *folder;
    uv_fs_t listing;
    char **paths;
    size_t count;
    struct store_call barrier;
};

static void free_sweep(uv_handle_t *delay)
{
    struct stray_sweep *sweep = delay->data;
    free(sweep->folder);
    free(sweep->paths);
    free(sweep);
}

static void finish(struct stray_sweep *sweep)
{
    sweep->service->stray_sweep = NULL;
    if (sweep->is_due_again)
        strays_sweep_soon(sweep->service);
    uv_close((uv_handle_t *)&sweep->delay, free_sweep);
}

static void discard_all(struct store_call *barrier, const struct error *failure)
{
    (void)failure;
    struct stray_sweep *sweep = CONTAINER_OF(barrier, struct stray_sweep, barrier);
    for (size_t i = 0; i < sweep->count; i++)
        folder_discard(sweep->service->loop, sweep->paths[i]);
    finish(sweep);
}

/* The daemon's own files are named otherwise; see proto/state.h. */
static bool read_attempt(const char *name, char id[ID_SIZE])
{
    if (strspn(name, "0123456789abcdef") != ID_SIZE - 1 || name[ID_SIZE - 1] != '-')
        return false;
    text_copy(id, ID_SIZE, name);
    return name[ID_SIZE + strspn(name + ID_SIZE, "0123456789")] == '\0';
}

static void on_listed(uv_fs_t *listing)
{
    struct stray_sweep *sweep = CONTAINER_OF(listing, struct stray_sweep, listing);
    char id[ID_SIZE];
    for (uv_dirent_t entry; uv_fs_scandir_next(listing, &entry) == 0;)
        if (read_attempt(entry.name, id) && !attempt_is_out(sweep->service, id))
            *APPEND(sweep->paths, sweep->count) = text_format("%s/%s", sweep->folder, entry.name);
    uv_fs_req_cleanup(listing);
    /* The files of an attempt that has just succeeded are adopted by a call that is ahead of this.
     */
    sweep->barrier = barrier_call(discard_all);
    if (sweep->count > 0)
        store_submit(&sweep->service->store, &sweep->barrier);
    else
        finish(sweep);
}

static void list_files(uv_timer_t *delay)
{
    struct stray_sweep *sweep = delay->data;
    if (uv_fs_scandir(delay->loop, &sweep->listing, sweep->folder, 0, on_listed) < 0)
        finish(sweep);
}

void strays_sweep_soon(struct service *service)
{
    if (service->stray_sweep) {
        service->stray_sweep->is_due_again = true;
        return;
    }
    struct stray_sweep *sweep = service->stray_sweep = NEW(struct stray_sweep);
    sweep->service = service;
    sweep->folder = text_format("%s/" STATE_INCOMING, service->folder);
    uv_timer_init(service->loop, &sweep->delay);
    sweep->delay.data = sweep;
    uv_timer_start(&sweep->delay, list_files, DELAY_MS, 0);
}

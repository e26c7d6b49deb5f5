#include "server/service/lanes.h"

#include <stdlib.h>

#include "proto/base.h"

enum { POOL_THREADS = 40 };

/* Paths get more, since most are only looked at, and cannot be told from the others beforehand. */
static const int lane_threads[LANE_COUNT] = {
    [LANE_TINY_FILES] = 6, [LANE_SMALL_FILES] = 6, [LANE_LARGE_FILES] = 6, [LANE_PATHS] = 12};

void lanes_init(struct lane lanes[LANE_COUNT], uv_loop_t *loop)
{
    char threads[16];
    snprintf(threads, sizeof threads, "%d", POOL_THREADS);
    setenv("UV_THREADPOOL_SIZE", threads, 1);
    for (int i = 0; i < LANE_COUNT; i++)
        lanes[i] = (struct lane){.loop = loop, .idle_threads = lane_threads[i]};
}

/* An icon never waits for photographs, nor a photograph for large tables. */
enum lane_kind lane_for_bytes(uint64_t bytes)
{
    if (bytes <= KIB(64))
        return LANE_TINY_FILES;
    return bytes <= MIB(16) ? LANE_SMALL_FILES : LANE_LARGE_FILES;
}

static void start_next(struct lane *lane);

static void run(uv_work_t *request)
{
    struct lane_work *work = CONTAINER_OF(request, struct lane_work, work);
    work->run(work);
}

static void done(uv_work_t *request, int result)
{
    (void)result;
    struct lane_work *work = CONTAINER_OF(request, struct lane_work, work);
    work->lane->idle_threads++;
    start_next(work->lane);
    work->done(work);
}

static void start_next(struct lane *lane)
{
    struct lane_work *work = lane->first;
    if (!work || lane->idle_threads == 0)
        return;
    lane->first = work->next;
    lane->idle_threads--;
    uv_queue_work(lane->loop, &work->work, run, done);
}

void lane_submit(struct lane *lane, struct lane_work *work)
{
    work->lane = lane;
    work->next = NULL;
    if (lane->first)
        lane->last->next = work;
    else
        lane->first = work;
    lane->last = work;
    start_next(lane);
}

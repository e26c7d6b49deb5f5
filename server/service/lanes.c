#include "server/service/lanes.h"

#include <stdlib.h>

#include "proto/base.h"

/* A lane has some threads beyond those that one user may take. */
enum { POOL_THREADS = 56, SPARE_THREADS = 2 };

/* Paths get more, since most are only looked at, and cannot be told from the others beforehand. */
static const int threads_a_user[LANE_COUNT] = {[LANE_TINY_FILES] = 6,
                                               [LANE_SMALL_FILES] = 6,
                                               [LANE_LARGE_FILES] = 6,
                                               [LANE_PATHS] = 12,
                                               [LANE_BODIES] = 6};

void lanes_init(struct lane lanes[LANE_COUNT], uv_loop_t *loop)
{
    char threads[16];
    snprintf(threads, sizeof threads, "%d", POOL_THREADS);
    setenv("UV_THREADPOOL_SIZE", threads, 1);
    for (int i = 0; i < LANE_COUNT; i++) {
        lanes[i] = (struct lane){.loop = loop,
                                 .idle_threads = threads_a_user[i] + SPARE_THREADS,
                                 .threads_a_user = threads_a_user[i]};
        TAILQ_INIT(&lanes[i].waiting);
        TAILQ_INIT(&lanes[i].running);
    }
}

void lanes_close(struct lane lanes[LANE_COUNT])
{
    for (int i = 0; i < LANE_COUNT; i++)
        lanes[i].is_closed = true;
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
    struct lane *lane = work->lane;
    if (lane->is_closed)
        return;
    TAILQ_REMOVE(&lane->running, work, link);
    lane->idle_threads++;
    start_next(lane);
    work->done(work);
}

static int threads_of(const struct lane *lane, const struct user *user)
{
    int threads = 0;
    for (struct lane_work *work = TAILQ_FIRST(&lane->running); work; work = TAILQ_NEXT(work, link))
        threads += work->user == user;
    return threads;
}

/* The oldest work of whoever has the fewest threads, or NULL. */
static struct lane_work *choose(const struct lane *lane)
{
    struct lane_work *chosen = NULL;
    int fewest = lane->threads_a_user;
    for (struct lane_work *work = TAILQ_FIRST(&lane->waiting); work && fewest > 0;
         work = TAILQ_NEXT(work, link)) {
        int threads = threads_of(lane, work->user);
        if (threads < fewest) {
            fewest = threads;
            chosen = work;
        }
    }
    return chosen;
}

static void start_next(struct lane *lane)
{
    struct lane_work *work = lane->idle_threads > 0 && !lane->is_closed ? choose(lane) : NULL;
    if (!work)
        return;
    TAILQ_REMOVE(&lane->waiting, work, link);
    TAILQ_INSERT_TAIL(&lane->running, work, link);
    lane->idle_threads--;
    uv_queue_work(lane->loop, &work->work, run, done);
}

void lane_submit(struct lane *lane, struct lane_work *work)
{
    work->lane = lane;
    TAILQ_INSERT_TAIL(&lane->waiting, work, link);
    start_next(lane);
}

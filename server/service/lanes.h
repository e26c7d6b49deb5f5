/* Rations libuv's pool among the kinds of work that may take long, and each kind among users. All
 * together leave some threads free for what is brief: writing a body, printing a piece of a reply.
 */
#ifndef WARPQ_SERVER_SERVICE_LANES_H
#define WARPQ_SERVER_SERVICE_LANES_H

#include <stdbool.h>
#include <sys/queue.h>
#include <uv.h>

enum lane_kind {
    LANE_TINY_FILES,
    LANE_SMALL_FILES,
    LANE_LARGE_FILES,
    LANE_PATHS,
    LANE_BODIES,
    LANE_COUNT
};

/* Embed this, and set the first three. */
struct lane_work {
    void (*run)(struct lane_work *);  /* In the pool. */
    void (*done)(struct lane_work *); /* On the loop. */
    const struct user *user;

    uv_work_t work;
    struct lane *lane;
    TAILQ_ENTRY(lane_work) link;
};

struct lane {
    uv_loop_t *loop;
    int idle_threads, threads_a_user;
    TAILQ_HEAD(, lane_work) waiting, running;
    bool is_closed;
};

/* Call this before anything uses the pool, whose size is fixed then. */
void lanes_init(struct lane lanes[LANE_COUNT], uv_loop_t *loop);

/* For a daemon that stops: no more work starts, and no more `done` is called. */
void lanes_close(struct lane lanes[LANE_COUNT]);

/* For converting what came in a request. */
enum lane_kind lane_for_bytes(uint64_t bytes);

void lane_submit(struct lane *lane, struct lane_work *work);

#endif

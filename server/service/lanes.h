/* Rations libuv's pool among the kinds of work that may take minutes. Each has a few threads, and
 * all together leave some free for what is brief: writing a body, printing a piece of a reply. */
#ifndef WARPQ_SERVER_SERVICE_LANES_H
#define WARPQ_SERVER_SERVICE_LANES_H

#include <uv.h>

enum lane_kind { LANE_TINY_FILES, LANE_SMALL_FILES, LANE_LARGE_FILES, LANE_PATHS, LANE_COUNT };

/* Embed this, and set its two functions. */
struct lane_work {
    void (*run)(struct lane_work *);  /* In the pool. */
    void (*done)(struct lane_work *); /* On the loop. */

    uv_work_t work;
    struct lane *lane;
    struct lane_work *next;
};

struct lane {
    uv_loop_t *loop;
    int idle_threads;
    struct lane_work *first, *last; /* Waiting. */
};

/* Call this before anything uses the pool, whose size is fixed then. */
void lanes_init(struct lane lanes[LANE_COUNT], uv_loop_t *loop);

/* For converting what came in a request. */
enum lane_kind lane_for_bytes(uint64_t bytes);

void lane_submit(struct lane *lane, struct lane_work *work);

#endif

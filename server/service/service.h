/* The daemon's state, and what every request to it has in common. All of it belongs to the loop's
 * thread, except that any may read `settings`, `folder` and `allowed_paths`. */
#ifndef WARPQ_SERVER_SERVICE_SERVICE_H
#define WARPQ_SERVER_SERVICE_SERVICE_H

#include "server/core/schedule.h"
#include "server/formats/export.h"
#include "server/link/link.h"
#include "server/service/allowed_paths.h"
#include "server/service/keyring.h"
#include "server/service/lanes.h"
#include "server/service/metrics.h"
#include "server/service/settings.h"
#include "server/store/store.h"

struct service {
    uv_loop_t *loop;
    struct settings settings;
    int64_t started_us;
    char *folder;
    char folder_mark[ID_SIZE];
    struct allowed_paths allowed_paths;
    struct store store;
    struct lane lanes[LANE_COUNT];
    struct link link;
    struct queue queue;
    struct cluster cluster;
    uv_timer_t line_watch; /* These three are the dispatcher's. */
    uint64_t line_watch_due_ms;
    uv_idle_t dispatch_due;
    uv_timer_t run_watch;      /* See run_watch.h. */
    int64_t last_job_seq;      /* Jobs go to the store in the order of their numbers. */
    void *live_jobs;           /* A `tsearch` tree of the ids inside them. */
    struct listings *listings; /* Each of these five is its own file's. */
    struct parties *parties;
    struct retention *retention;
    struct backup *backup;
    struct stray_sweep *stray_sweep; /* If one is due or under way. */
    struct metrics metrics;
    void *users; /* See users.h. */
    struct keyring keyring;
    char first_token[SECRET_SIZE];
    int64_t keep_for_us; /* After a job's end; 0 is for ever. */
};

/* Somebody who awaits an answer. They get exactly one, perhaps before their call returns. Until
 * then they keep themselves and every argument alive. */
struct asker {
    struct service *service;

    /* These stay zero for a public route. */
    struct user *user;
    enum role role;
    const char *owner; /* The user's name: whose the things that it makes are. */
    const char *scope; /* Whose things it may reach, or NULL for everybody's. */

    /* With a failure, or else with text, which it takes over. */
    void (*answer)(struct asker *, const struct error *failure, char *text);

    /* What a download gets in place of text. Takes over what `array` holds. */
    void (*deliver)(struct asker *, struct open_array *array);

    /* NULL, or it is told that a wait begins, for which a submission's body is not needed. */
    void (*rests)(struct asker *);
    struct wait *wait; /* These two are waits.h's. */
    bool is_hurried;
};

#endif

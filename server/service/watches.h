/* Tells listings that wait when to look again. Those with one filter share a watch, which counts
 * the changes to its matches; none can be over before there have been as many as were live. Watches
 * are found by owner and label. So a job's end costs the same however many listings wait. */
#ifndef WARPQ_SERVER_SERVICE_WATCHES_H
#define WARPQ_SERVER_SERVICE_WATCHES_H

#include <sys/queue.h>

#include "server/service/job.h"

enum { WATCH_CHAINS = 4096 };

struct watches {
    size_t count;
    LIST_HEAD(watch_chain, watch) chains[WATCH_CHAINS];
};

/* Embed this, and set the first two. It is awake when it joins. */
struct watcher {
    const struct job_filter *filter;
    void (*wake)(struct watcher *);

    struct watch *watch; /* NULL unless it has joined. */
    TAILQ_ENTRY(watcher) link;
    bool is_asleep;
    int64_t changes_seen;
};

void watcher_join(struct watcher *watcher, struct watches *watches);

/* Call the first as a look goes to the store, and the second with the live matches that it found.
 * Then sleep or leave. */
void watcher_look(struct watcher *watcher);
void watcher_found(struct watcher *watcher, int64_t live);
void watcher_sleep(struct watcher *watcher);
void watcher_leave(struct watcher *watcher);

/* If it is asleep. */
void watcher_wake(struct watcher *watcher);

void watches_hear(const struct watches *watches, const struct job *job);

#endif

#include "server/service/watches.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

struct watch {
    LIST_ENTRY(watch) link;
    struct watches *watches;
    uint64_t key;
    TAILQ_HEAD(watchers, watcher) awake, asleep; /* Never both empty. */
    int64_t changes, changes_needed;
};

/* Any of the three may be NULL. */
static uint64_t key_of(const char *owner, const char *label, const char *value)
{
    const uint64_t parts[] = {owner ? hash_text(owner) : 0, label ? hash_text(label) : 0,
                              value ? hash_text(value) : 0};
    return hash_bytes(parts, sizeof parts);
}

static const struct job_filter *filter_of(const struct watch *watch)
{
    return TAILQ_FIRST(TAILQ_EMPTY(&watch->awake) ? &watch->asleep : &watch->awake)->filter;
}

static bool is_same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool is_same_filter(const struct job_filter *a, const struct job_filter *b)
{
    if (a->label_count != b->label_count)
        return false;
    for (size_t i = 0; i < a->label_count; i++)
        if (!is_same_text(a->labels[i].key, b->labels[i].key) ||
            !is_same_text(a->labels[i].value, b->labels[i].value))
            return false;
    return is_same_text(a->owner, b->owner) && is_same_text(a->state, b->state) &&
           is_same_text(a->op, b->op);
}

static struct watch *watch_new(struct watches *watches, uint64_t key)
{
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){.watches = watches, .key = key};
    TAILQ_INIT(&watch->awake);
    TAILQ_INIT(&watch->asleep);
    LIST_INSERT_HEAD(&watches->chains[key % WATCH_CHAINS], watch, link);
    watches->count++;
    return watch;
}

/* A new one goes under whichever of its labels has the fewest, since many may share the others. */
static struct watch *watch_for(struct watches *watches, const struct job_filter *filter)
{
    uint64_t best_key = 0;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < max_u64(filter->label_count, 1); i++) {
        uint64_t key = filter->label_count
                           ? key_of(filter->owner, filter->labels[i].key, filter->labels[i].value)
                           : key_of(filter->owner, NULL, NULL);
        size_t length = 0;
        for (struct watch *watch = LIST_FIRST(&watches->chains[key % WATCH_CHAINS]); watch;
             watch = LIST_NEXT(watch, link), length++)
            if (watch->key == key && is_same_filter(filter_of(watch), filter))
                return watch;
        if (length < fewest) {
            fewest = length;
            best_key = key;
        }
    }
    return watch_new(watches, best_key);
}

void watcher_join(struct watcher *watcher, struct watches *watches)
{
    watcher->watch = watch_for(watches, watcher->filter);
    TAILQ_INSERT_TAIL(&watcher->watch->awake, watcher, link);
}

void watcher_wake(struct watcher *watcher)
{
    if (!watcher->is_asleep)
        return;
    watcher->is_asleep = false;
    TAILQ_REMOVE(&watcher->watch->asleep, watcher, link);
    TAILQ_INSERT_TAIL(&watcher->watch->awake, watcher, link);
    watcher->wake(watcher);
}

/* One looks for all. */
static void send_scout_if_due(struct watch *watch)
{
    if (watch->changes >= watch->changes_needed && TAILQ_EMPTY(&watch->awake))
        watcher_wake(TAILQ_FIRST(&watch->asleep));
}

void watcher_look(struct watcher *watcher)
{
    watcher->changes_seen = watcher->watch->changes;
}

void watcher_found(struct watcher *watcher, int64_t live)
{
    struct watch *watch = watcher->watch;
    watch->changes_needed = watcher->changes_seen + live;
    while (live == 0 && !TAILQ_EMPTY(&watch->asleep))
        watcher_wake(TAILQ_FIRST(&watch->asleep));
}

void watcher_sleep(struct watcher *watcher)
{
    watcher->is_asleep = true;
    TAILQ_REMOVE(&watcher->watch->awake, watcher, link);
    TAILQ_INSERT_TAIL(&watcher->watch->asleep, watcher, link);
    send_scout_if_due(watcher->watch);
}

void watcher_leave(struct watcher *watcher)
{
    struct watch *watch = watcher->watch;
    watcher->watch = NULL;
    TAILQ_REMOVE(&watch->awake, watcher, link);
    if (!TAILQ_EMPTY(&watch->awake) || !TAILQ_EMPTY(&watch->asleep)) {
        send_scout_if_due(watch);
        return;
    }
    LIST_REMOVE(watch, link);
    watch->watches->count--;
    free(watch);
}

static void tell(const struct watches *watches, uint64_t key, const struct job *job)
{
    for (struct watch *watch = LIST_FIRST(&watches->chains[key % WATCH_CHAINS]); watch;
         watch = LIST_NEXT(watch, link)) {
        /* Without a state to match, only an end can take a job from those that are waited for. */
        if (watch->key == key && (filter_of(watch)->state || record_has_ended(&job->record)) &&
            job_matches(job, filter_of(watch))) {
            watch->changes++;
            send_scout_if_due(watch);
        }
    }
}

void watches_hear(const struct watches *watches, const struct job *job)
{
    const char *owners[] = {job->record.owner, NULL};
    for (size_t i = 0; watches->count > 0 && i < COUNT_OF(owners); i++) {
        tell(watches, key_of(owners[i], NULL, NULL), job);
        for (const char *label = job->labels; *label;) {
            const char *value = label + strlen(label) + 1;
            tell(watches, key_of(owners[i], label, value), job);
            label = value + strlen(value) + 1;
        }
    }
}

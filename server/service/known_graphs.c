#include "server/service/known_graphs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"

/* A file's times move in ticks, or on some file systems in steps of up to two seconds. */
enum { MAX_TICK_US = 20000, MAX_STEP_US = 2000000, KNOWN_COUNT = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

struct claim {
    char *stamp;
    const void *holder;
    struct graph_waiter *first, **end;
    struct claim *next;
};

/* By the hash of the stamp. A graph that is noted takes the slot, but claims are all kept. */
static struct known_graph {
    char *stamp;
    json_t *binding;
    struct claim *claims;
} known[KNOWN_COUNT];

char *known_graphs_stamp(int fd, const char *owner, const char *reference_key)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return NULL;
    int64_t changed_us = (int64_t)file.st_ctim.tv_sec * 1000000 + file.st_ctim.tv_nsec / 1000;
    if (clock_wall_us() - changed_us < (file.st_ctim.tv_nsec ? MAX_TICK_US : MAX_STEP_US))
        return NULL;
    return text_format("%jx %jx %jx %jx %s %s", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                       (uintmax_t)file.st_size, (uintmax_t)changed_us, owner, reference_key);
}

static struct known_graph *slot_of(const char *stamp)
{
    return &known[hash_text(stamp) % KNOWN_COUNT];
}

/* Where its claim is linked, or would be. */
static struct claim **link_of(const char *stamp)
{
    struct claim **link = &slot_of(stamp)->claims;
    while (*link && strcmp((*link)->stamp, stamp) != 0)
        link = &(*link)->next;
    return link;
}

bool known_graphs_claim(const char *stamp, const void *holder, json_t **binding)
{
    const struct known_graph *slot = slot_of(stamp);
    pthread_mutex_lock(&lock);
    *binding =
        slot->binding && strcmp(slot->stamp, stamp) == 0 ? json_deep_copy(slot->binding) : NULL;
    struct claim **link = link_of(stamp);
    bool is_taken = !*binding && *link;
    if (!*binding && !is_taken) {
        struct claim *claim = *link = NEW(struct claim);
        *claim = (struct claim){text_duplicate(stamp), holder, .end = &claim->first};
    }
    pthread_mutex_unlock(&lock);
    return !is_taken;
}

void known_graphs_note(const char *stamp, const json_t *binding)
{
    struct known_graph *slot = slot_of(stamp);
    pthread_mutex_lock(&lock);
    free(slot->stamp);
    json_decref(slot->binding);
    slot->stamp = text_duplicate(stamp);
    slot->binding = json_deep_copy(binding);
    pthread_mutex_unlock(&lock);
}

void known_graphs_forget(const char *graph_id)
{
    pthread_mutex_lock(&lock);
    for (struct known_graph *slot = known; slot < known + KNOWN_COUNT; slot++) {
        if (strcmp(json_text_at(slot->binding, "id"), graph_id) == 0) {
            json_decref(slot->binding);
            slot->binding = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
}

static struct claim *take_claim(const char *stamp, const void *holder)
{
    pthread_mutex_lock(&lock);
    struct claim **link = link_of(stamp);
    struct claim *claim = *link && (*link)->holder == holder ? *link : NULL;
    if (claim)
        *link = claim->next;
    pthread_mutex_unlock(&lock);
    return claim;
}

void known_graphs_unclaim(const char *stamp, const void *holder)
{
    struct claim *claim = take_claim(stamp, holder);
    if (!claim)
        return;
    while (claim->first) {
        struct graph_waiter *waiter = claim->first;
        claim->first = waiter->next;
        waiter->wake(waiter);
    }
    free(claim->stamp);
    free(claim);
}

void known_graphs_await(const char *stamp, struct graph_waiter *waiter)
{
    waiter->next = NULL;
    pthread_mutex_lock(&lock);
    struct claim *claim = *link_of(stamp);
    if (claim) {
        *claim->end = waiter;
        claim->end = &waiter->next;
    }
    pthread_mutex_unlock(&lock);
    if (!claim)
        waiter->wake(waiter);
}

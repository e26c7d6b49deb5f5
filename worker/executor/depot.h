/* All of an executor's device memory, in blocks. A block is in use by tasks, or holds an array for
 * later ones, or both; else it is spare. Taking memory and giving it back to the device is for the
 * main thread alone. */
#ifndef WARPQ_WORKER_EXECUTOR_DEPOT_H
#define WARPQ_WORKER_EXECUTOR_DEPOT_H

#include <jansson.h>
#include <pthread.h>

#include "kernels/device.h"

#define CACHE_KEY_SIZE 160

/* Which bytes a block holds. */
struct cache_entry {
    char key[CACHE_KEY_SIZE]; /* Empty for none. It changes whenever the bytes may have. */
    uint64_t name;            /* See `plan_array_name`. */
    uint64_t bytes;
    uint64_t digest; /* A guest's check on them. */
};

struct block {
    char *memory;
    uint64_t bytes;
    int users;
    uint64_t last_use;
    struct cache_entry entry;
};

struct depot {
    /* Set these, then open it. */
    struct device *device;
    uint64_t limit_bytes, cache_limit_bytes;
    bool keeps_headroom; /* No plan counts on the last of the card, which libraries need. */

    uint64_t bytes_held_beside; /* Of the limit, by the rank's other executor. */
    uint64_t device_bytes;      /* Ours or free, when last looked at. */
    _Atomic uint64_t held_bytes;

    pthread_mutex_t lock; /* Of all below, and of the blocks. */
    struct block **blocks;
    size_t count, cached_count;
    uint64_t cached_bytes, uses;
    json_t *news;
};

void depot_open(struct depot *depot);

/* Asks the device how much it has. */
void depot_survey(struct depot *depot);

/* The most that a task can have, once all else has made way. */
uint64_t depot_capacity(const struct depot *depot);

/* WQ_OUT_OF_MEMORY, with both figures. */
enum status depot_refuse(const struct depot *depot, uint64_t needed, uint64_t capacity,
                         const char *remedy, struct error *err);

/* Whether the device is so full that another process on it may well go short. */
bool depot_device_is_crowded(const struct depot *depot);

/* The size of the block that has the key, or 0. */
uint64_t depot_peek(struct depot *depot, const char *key);

/* Both make the caller a user of the block. The first gives NULL if none has the key. The second
 * drops cached arrays if that makes room, and is WQ_OUT_OF_MEMORY if it would not. */
struct block *depot_find(struct depot *depot, const char *key);
enum status depot_take(struct depot *depot, uint64_t bytes, struct block **block,
                       struct error *err);
void depot_leave(struct depot *depot, struct block *block);

/* Drops the arrays that have gone longest unused, until the cache has room for that many bytes. */
void depot_make_cache_room(struct depot *depot, uint64_t bytes);
void depot_publish(struct depot *depot, struct block *block, const struct cache_entry *entry);

/* All that has the name; or unless `but` is NULL, all whose key does not start with that. */
void depot_forget(struct depot *depot, uint64_t name, const char *but);

/* Gives the device back spare blocks while there is much; or every block that is not in use. */
bool depot_has_much_spare(struct depot *depot);
void depot_trim(struct depot *depot);
void depot_empty(struct depot *depot);

/* The names that have come and gone since the last call, as [name, 1 or -1]; NULL if none. */
json_t *depot_take_news(struct depot *depot);

/* The next news will be of all that it holds. */
void depot_recount(struct depot *depot);

#endif

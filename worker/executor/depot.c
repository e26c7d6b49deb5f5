#include "worker/executor/depot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

#define KEPT_SPARE_BYTES MIB(256)
#define MAX_HEADROOM_BYTES MIB(1024)

/* They keep the searches below short. */
enum { MAX_CACHED = 1024, MAX_SPARE = 256 };

enum kind { IN_USE, CACHED, SPARE, KIND_COUNT };

/* Of each kind of block: the bytes, how many, and the one that has gone longest unused. */
struct stock {
    uint64_t bytes[KIND_COUNT];
    size_t count[KIND_COUNT];
    struct block *oldest[KIND_COUNT];
};

static enum kind kind_of(const struct block *block)
{
    return block->users > 0 ? IN_USE : *block->entry.key ? CACHED : SPARE;
}

static struct stock take_stock(struct depot *depot)
{
    struct stock stock = {0};
    pthread_mutex_lock(&depot->lock);
    for (size_t i = 0; i < depot->count; i++) {
        struct block *block = depot->blocks[i];
        enum kind kind = kind_of(block);
        stock.bytes[kind] += block->bytes;
        if (stock.count[kind]++ == 0 || block->last_use < stock.oldest[kind]->last_use)
            stock.oldest[kind] = block;
    }
    pthread_mutex_unlock(&depot->lock);
    return stock;
}

void depot_open(struct depot *depot)
{
    pthread_mutex_init(&depot->lock, NULL);
    depot_survey(depot);
}

void depot_survey(struct depot *depot)
{
    depot->device_bytes = depot->held_bytes + depot->device->ops->free_bytes(depot->device);
}

static uint64_t less_by(uint64_t bytes, uint64_t taken)
{
    return bytes - min_u64(bytes, taken);
}

static uint64_t allowed_bytes(const struct depot *depot)
{
    return less_by(depot->limit_bytes, depot->bytes_held_beside);
}

static uint64_t headroom_bytes(const struct depot *depot)
{
    return min_u64(MAX_HEADROOM_BYTES, depot->device_bytes / 8);
}

uint64_t depot_capacity(const struct depot *depot)
{
    return min_u64(allowed_bytes(depot),
                   depot->device_bytes - (depot->keeps_headroom ? headroom_bytes(depot) : 0));
}

enum status depot_refuse(const struct depot *depot, uint64_t needed, uint64_t capacity,
                         const char *remedy, struct error *err)
{
    return FAIL(err, WQ_OUT_OF_MEMORY,
                "the job needs %" PRIu64 " bytes of device memory on this rank, and %" PRIu64
                " are %s; %s",
                needed, capacity,
                capacity == allowed_bytes(depot) ? "allowed by --device-memory" : "free", remedy);
}

bool depot_device_is_crowded(const struct depot *depot)
{
    return depot->device->ops->free_bytes(depot->device) < depot->device->gpu.memory_bytes / 4;
}

static void note_news(struct depot *depot, uint64_t name, int change)
{
    if (!depot->news)
        depot->news = json_array();
    json_array_append_new(depot->news, json_pack("[I, i]", (json_int_t)name, change));
}

/* The next three are called under the lock. */
static void uncache(struct depot *depot, struct block *block)
{
    if (!*block->entry.key)
        return;
    note_news(depot, block->entry.name, -1);
    depot->cached_bytes -= block->entry.bytes;
    depot->cached_count--;
    block->entry.key[0] = '\0';
}

static struct block *with_key(const struct depot *depot, const char *key)
{
    for (size_t i = 0; i < depot->count; i++)
        if (strcmp(depot->blocks[i]->entry.key, key) == 0)
            return depot->blocks[i];
    return NULL;
}

static struct block *use(struct depot *depot, struct block *block)
{
    if (block) {
        block->users++;
        block->last_use = ++depot->uses;
    }
    return block;
}

uint64_t depot_peek(struct depot *depot, const char *key)
{
    pthread_mutex_lock(&depot->lock);
    const struct block *block = with_key(depot, key);
    pthread_mutex_unlock(&depot->lock);
    return block ? block->bytes : 0;
}

struct block *depot_find(struct depot *depot, const char *key)
{
    pthread_mutex_lock(&depot->lock);
    struct block *block = use(depot, with_key(depot, key));
    pthread_mutex_unlock(&depot->lock);
    return block;
}

static struct block *reuse_spare(struct depot *depot, uint64_t bytes)
{
    struct block *block = NULL;
    pthread_mutex_lock(&depot->lock);
    for (size_t i = depot->count; i-- > 0 && !block;)
        if (depot->blocks[i]->bytes == bytes && kind_of(depot->blocks[i]) == SPARE)
            block = use(depot, depot->blocks[i]);
    pthread_mutex_unlock(&depot->lock);
    return block;
}

static void drop_array(struct depot *depot, struct block *block)
{
    pthread_mutex_lock(&depot->lock);
    uncache(depot, block);
    pthread_mutex_unlock(&depot->lock);
}

/* Outside the lock, since it waits for the device's kernels. */
static void give_back(struct depot *depot, struct block *block)
{
    pthread_mutex_lock(&depot->lock);
    size_t i = 0;
    while (depot->blocks[i] != block)
        i++;
    depot->blocks[i] = depot->blocks[--depot->count];
    uncache(depot, block);
    pthread_mutex_unlock(&depot->lock);
    depot->device->ops->release(depot->device, block->memory);
    depot->held_bytes -= block->bytes;
    free(block);
}

static enum status allocate(struct depot *depot, uint64_t bytes, struct block **block,
                            struct error *err)
{
    void *memory = NULL;
    TRY(depot->device->ops->alloc(depot->device, bytes, &memory, err));
    depot->held_bytes += bytes;
    *block = NEW(struct block);
    **block = (struct block){.memory = memory, .bytes = bytes};
    pthread_mutex_lock(&depot->lock);
    depot->blocks = alloc_grow(depot->blocks, depot->count, sizeof(struct block *));
    depot->blocks[depot->count++] = use(depot, *block);
    pthread_mutex_unlock(&depot->lock);
    return WQ_OK;
}

enum status depot_take(struct depot *depot, uint64_t bytes, struct block **block, struct error *err)
{
    while (!(*block = reuse_spare(depot, bytes))) {
        depot_survey(depot);
        struct stock stock = take_stock(depot);
        uint64_t most = min_u64(allowed_bytes(depot), depot->device_bytes);
        if (stock.bytes[IN_USE] + bytes > most)
            return depot_refuse(depot, stock.bytes[IN_USE] + bytes, most,
                                "something else has taken memory since it was laid out", err);
        uint64_t easy = min_u64(most, depot->device_bytes - headroom_bytes(depot));
        bool tight = depot->held_bytes + bytes > easy;
        bool hoards =
            stock.count[SPARE] > MAX_SPARE || stock.bytes[SPARE] > depot->device_bytes / 4;
        if (stock.oldest[SPARE] && (tight || hoards))
            give_back(depot, stock.oldest[SPARE]);
        else if (stock.oldest[CACHED] && tight)
            drop_array(depot, stock.oldest[CACHED]);
        else
            return allocate(depot, bytes, block, err);
    }
    return WQ_OK;
}

void depot_leave(struct depot *depot, struct block *block)
{
    pthread_mutex_lock(&depot->lock);
    block->users--;
    pthread_mutex_unlock(&depot->lock);
}

static void make_cache_room(struct depot *depot, uint64_t bytes)
{
    while (depot->cached_count >= MAX_CACHED ||
           (depot->cached_count > 0 && depot->cached_bytes + bytes > depot->cache_limit_bytes)) {
        struct block *oldest = NULL;
        for (size_t i = 0; i < depot->count; i++)
            if (*depot->blocks[i]->entry.key &&
                (!oldest || depot->blocks[i]->last_use < oldest->last_use))
                oldest = depot->blocks[i];
        if (!oldest)
            return;
        uncache(depot, oldest);
    }
}

void depot_make_cache_room(struct depot *depot, uint64_t bytes)
{
    pthread_mutex_lock(&depot->lock);
    make_cache_room(depot, bytes);
    pthread_mutex_unlock(&depot->lock);
}

void depot_publish(struct depot *depot, struct block *block, const struct cache_entry *entry)
{
    pthread_mutex_lock(&depot->lock);
    if (!with_key(depot, entry->key)) {
        make_cache_room(depot, entry->bytes);
        block->entry = *entry;
        depot->cached_bytes += entry->bytes;
        depot->cached_count++;
        note_news(depot, entry->name, 1);
    }
    pthread_mutex_unlock(&depot->lock);
}

void depot_forget(struct depot *depot, uint64_t name, const char *but)
{
    pthread_mutex_lock(&depot->lock);
    for (size_t i = 0; i < depot->count; i++)
        if (depot->blocks[i]->entry.name == name &&
            (!but || strncmp(depot->blocks[i]->entry.key, but, strlen(but)) != 0))
            uncache(depot, depot->blocks[i]);
    pthread_mutex_unlock(&depot->lock);
}

bool depot_has_much_spare(struct depot *depot)
{
    return take_stock(depot).bytes[SPARE] > KEPT_SPARE_BYTES;
}

void depot_trim(struct depot *depot)
{
    while (depot_has_much_spare(depot))
        give_back(depot, take_stock(depot).oldest[SPARE]);
}

void depot_empty(struct depot *depot)
{
    for (enum kind kind = CACHED; kind <= SPARE; kind++)
        for (struct stock stock = take_stock(depot); stock.oldest[kind]; stock = take_stock(depot))
            give_back(depot, stock.oldest[kind]);
}

json_t *depot_take_news(struct depot *depot)
{
    pthread_mutex_lock(&depot->lock);
    json_t *news = depot->news;
    depot->news = NULL;
    pthread_mutex_unlock(&depot->lock);
    return news;
}

void depot_recount(struct depot *depot)
{
    pthread_mutex_lock(&depot->lock);
    json_decref(depot->news);
    depot->news = json_array();
    for (size_t i = 0; i < depot->count; i++)
        if (*depot->blocks[i]->entry.key)
            note_news(depot, depot->blocks[i]->entry.name, 1);
    pthread_mutex_unlock(&depot->lock);
}

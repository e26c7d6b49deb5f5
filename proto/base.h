/* What C leaves out. The allocators never return NULL: they serve bookkeeping whose size is
 * bounded at the edge, and a process that cannot get that much is better restarted. */
#ifndef WARPQ_PROTO_BASE_H
#define WARPQ_PROTO_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "proto/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

#define KIB(n) ((uint64_t)(n) << 10)
#define MIB(n) ((uint64_t)(n) << 20)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t divide_up(uint64_t value, uint64_t unit)
{
    return (value + unit - 1) / unit;
}

static inline uint64_t round_up_u64(uint64_t value, uint64_t unit)
{
    return divide_up(value, unit) * unit;
}

#define NEVER_NULL __attribute__((returns_nonnull))

void *alloc_zeroed(size_t count, size_t size) NEVER_NULL;
void *alloc_copy(const void *bytes, size_t size) NEVER_NULL;

#define NEW(type) ((type *)alloc_zeroed(1, sizeof(type)))

/* Makes room for a zeroed item at `count` in an array that has only ever grown by this call. */
void *alloc_grow(void *items, size_t count, size_t size) NEVER_NULL;

/* Appends a zeroed item to a growing array, and is its address. */
#define APPEND(items, count)                                                                       \
    ((items) = alloc_grow(items, count, sizeof *(items)), &(items)[(count)++])

char *text_duplicate(const char *text) NEVER_NULL;
char *text_format(const char *format, ...) PRINTF_LIKE(1) NEVER_NULL;

/* Makes `*list`, which is NULL or a JSON list that is not empty, one item longer. */
void text_append_item(char **list, const char *item);

/* Cuts `text` short if need be; the copy always ends in NUL. */
void text_copy(char *to, size_t size, const char *text);

/* FNV-1a, which tells things apart and keeps no secrets. Stored jobs hold such hashes. */
uint64_t hash_bytes(const void *bytes, size_t size);
uint64_t hash_text(const char *text);

/* Past the byte-order mark that editors on Windows put first. */
const char *text_skip_mark(const char *text);

/* A string under construction: print to `file`, then take it. It must not move while open. */
struct text {
    FILE *file;
    char *bytes;
    size_t length;
};

FILE *text_open(struct text *text);
char *text_take(struct text *text) NEVER_NULL;

#endif

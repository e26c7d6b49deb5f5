/* Which seats hold an array, by its name. `tree` starts as NULL, and is that again once empty. */
#ifndef WARPQ_SERVER_CORE_HOLDERS_H
#define WARPQ_SERVER_CORE_HOLDERS_H

#include <stddef.h>
#include <stdint.h>

struct holders {
    uint64_t name; /* First, to be the tree's key. */
    struct seat **seats;
    size_t count;
};

/* A seat is listed as often as it was added, less those that it was removed. */
void holders_add(void **tree, uint64_t name, struct seat *seat);
void holders_remove(void **tree, uint64_t name, const struct seat *seat);

/* Good until the next change. */
struct holders holders_of(void *const *tree, uint64_t name);

#endif

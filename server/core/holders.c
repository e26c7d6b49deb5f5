#include "server/core/holders.h"

#include <search.h>
#include <stdlib.h>

#include "proto/base.h"

static int compare_names(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

static struct holders *find(void *const *tree, uint64_t name)
{
    struct holders *const *found = tfind(&name, tree, compare_names);
    return found ? *found : NULL;
}

void holders_add(void **tree, uint64_t name, struct seat *seat)
{
    struct holders *holders = find(tree, name);
    if (!holders) {
        holders = NEW(struct holders);
        holders->name = name;
        if (!tsearch(holders, tree, compare_names))
            abort();
    }
    holders->seats = alloc_grow(holders->seats, holders->count, sizeof(struct seat *));
    holders->seats[holders->count++] = seat;
}

void holders_remove(void **tree, uint64_t name, const struct seat *seat)
{
    struct holders *holders = find(tree, name);
    size_t i = 0;
    while (holders->seats[i] != seat)
        i++;
    holders->seats[i] = holders->seats[--holders->count];
    if (holders->count > 0)
        return;
    tdelete(holders, tree, compare_names);
    free(holders->seats);
    free(holders);
}

struct holders holders_of(void *const *tree, uint64_t name)
{
    const struct holders *holders = find(tree, name);
    return holders ? *holders : (struct holders){.name = name};
}

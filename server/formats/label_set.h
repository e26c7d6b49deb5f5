/* Keeps one copy of each label, for many threads at once. A label is known by a handle, which
 * depends on their timing and so must not reach the stored file. */
#ifndef WARPQ_SERVER_FORMATS_LABEL_SET_H
#define WARPQ_SERVER_FORMATS_LABEL_SET_H

#include <stdatomic.h>
#include <stddef.h>

#include "server/formats/bulk.h"

#define LABEL_UNUSED UINT64_MAX

struct label {
    _Atomic uint64_t rank; /* The user's. It starts as LABEL_UNUSED. */
    uint32_t length;
    char text[]; /* With a NUL. */
};

/* All zeros are empty. */
struct label_set {
    struct bulk slots, labels;
    int slot_bits;
    uint64_t keys[2]; /* Of the hash. */
    char gap[64]; /* Each search reads what is above, and each new label changes what is below. */
    _Atomic uint64_t count;
    _Atomic uint64_t end; /* The handles run from 0 up to it. */
};

/* While no thread adds any: makes room for `count` more, of `bytes` together. */
enum status label_set_reserve(struct label_set *set, uint64_t count, uint64_t bytes,
                              struct budget *budget, struct error *err);
void label_set_release(struct label_set *set, struct budget *budget);

/* Before a search: starts to fetch its slot, or a little later the label in that slot. */
void label_set_foresee(const struct label_set *set, const void *text, size_t length, bool has_slot);

uint64_t label_set_add(struct label_set *set, const void *text, size_t length);

static inline struct label *label_at(const struct label_set *set, uint64_t handle)
{
    return (struct label *)((uint64_t *)set->labels.at + handle);
}

/* A walk by this also meets copies whose handles were never given out. */
uint64_t label_after(const struct label_set *set, uint64_t handle);

#endif

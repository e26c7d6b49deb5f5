/* Open addressing. A slot is 0, or some bits of a label's hash above its handle plus one. */
#include "server/formats/label_set.h"

#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "server/formats/parallel.h"
#include "server/formats/radix.h"
#include "server/formats/tuned.h"

enum { HANDLE_BITS = 40 };
#define LEAST_SLOT_BITS TUNED(10, 2)
#define HANDLE_MASK (((uint64_t)1 << HANDLE_BITS) - 1)

static uint64_t words_for(size_t length)
{
    return divide_up(offsetof(struct label, text) + length + 1, sizeof(uint64_t));
}

uint64_t label_after(const struct label_set *set, uint64_t handle)
{
    return handle + words_for(label_at(set, handle)->length);
}

static uint64_t fold_product(uint64_t a, uint64_t b)
{
    __uint128_t product = (__uint128_t)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Its keys are random. With a hash that anybody can compute, a file could hold labels that all want
 * the same few slots, and would take a time that goes with the square of their number. */
static uint64_t hash_label(const struct label_set *set, const void *label, size_t length)
{
    const unsigned char *text = label;
    uint64_t hash = set->keys[0] * (length + 1);
    uint64_t word = 0;
    for (; length >= sizeof word; text += sizeof word, length -= sizeof word) {
        memcpy(&word, text, sizeof word);
        hash = fold_product(hash ^ word, set->keys[1]);
    }
    for (word = 0; length > 0;)
        word = word << 8 | text[--length];
    return fold_product(fold_product(hash ^ word, set->keys[1]), set->keys[0]);
}

static uint64_t first_slot(const struct label_set *set, uint64_t hash)
{
    return hash >> (64 - set->slot_bits);
}

static uint64_t next_slot(const struct label_set *set, uint64_t at)
{
    return (at + 1) & (((uint64_t)1 << set->slot_bits) - 1);
}

static uint64_t copy_label(struct label_set *set, const void *text, size_t length)
{
    uint64_t handle = atomic_fetch_add(&set->end, words_for(length));
    struct label *label = label_at(set, handle);
    atomic_init(&label->rank, LABEL_UNUSED);
    label->length = (uint32_t)length;
    memcpy(label->text, text, length);
    set->count++;
    return handle;
}

void label_set_foresee(const struct label_set *set, const void *text, size_t length, bool has_slot)
{
    _Atomic uint64_t *slot = set->slots.at;
    slot += first_slot(set, hash_label(set, text, length));
    __builtin_prefetch(has_slot ? (void *)label_at(set, *slot & HANDLE_MASK) : (void *)slot);
}

uint64_t label_set_add(struct label_set *set, const void *text, size_t length)
{
    _Atomic uint64_t *slots = set->slots.at;
    uint64_t hash = hash_label(set, text, length);
    uint64_t tag = hash << HANDLE_BITS;
    uint64_t own = 0;
    for (uint64_t at = first_slot(set, hash);; at = next_slot(set, at)) {
        uint64_t slot = slots[at];
        if (slot == 0) {
            own = own ? own : tag | (copy_label(set, text, length) + 1);
            if (atomic_compare_exchange_strong(&slots[at], &slot, own))
                return (own & HANDLE_MASK) - 1;
        }
        const struct label *label = label_at(set, (slot & HANDLE_MASK) - 1);
        if ((slot & ~HANDLE_MASK) == tag && label->length == length &&
            memcmp(label->text, text, length) == 0)
            return (slot & HANDLE_MASK) - 1;
    }
}

struct growth {
    struct label_set *set;
    const uint64_t *old_slots;
};

static void move_slots(void *context, struct slice slice)
{
    const struct growth *growth = context;
    const struct label_set *set = growth->set;
    _Atomic uint64_t *slots = set->slots.at;
    for (uint64_t i = slice.first; i < slice.end; i++) {
        uint64_t slot = growth->old_slots[i];
        if (slot == 0)
            continue;
        const struct label *label = label_at(set, (slot & HANDLE_MASK) - 1);
        uint64_t at = first_slot(set, hash_label(set, label->text, label->length));
        while (!atomic_compare_exchange_strong(&slots[at], &(uint64_t){0}, slot))
            at = next_slot(set, at);
    }
}

enum status label_set_reserve(struct label_set *set, uint64_t count, uint64_t bytes,
                              struct budget *budget, struct error *err)
{
    if (!set->slots.at && getentropy(set->keys, sizeof set->keys) != 0)
        return FAIL_ERRNO(err, "draw the keys of a hash");
    uint64_t words = set->end + count * (words_for(0) + 1);
    TRY(bulk_reserve(&set->labels, words * sizeof(uint64_t) + bytes, budget, err));
    int bits = bit_length((set->count + count) * 4 / 3 | 1U << (LEAST_SLOT_BITS - 1));
    if (bits <= set->slot_bits)
        return WQ_OK;
    struct bulk larger = {0};
    TRY(bulk_reserve(&larger, sizeof(uint64_t) << bits, budget, err));
    struct bulk old = set->slots;
    uint64_t old_count = old.at ? (uint64_t)1 << set->slot_bits : 0;
    set->slots = larger;
    set->slot_bits = bits;
    parallel_run(old_count, move_slots, &(struct growth){set, old.at});
    bulk_release(&old, budget);
    return WQ_OK;
}

void label_set_release(struct label_set *set, struct budget *budget)
{
    bulk_release(&set->slots, budget);
    bulk_release(&set->labels, budget);
    *set = (struct label_set){0};
}

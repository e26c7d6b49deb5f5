/* The arrays of a graph that is being converted, whose sizes the user's file decides. Conversions
 * that hold much memory take turns, and none gets more than half of the machine's. */
#ifndef WARPQ_SERVER_FORMATS_BULK_H
#define WARPQ_SERVER_FORMATS_BULK_H

#include <stdint.h>

#include "proto/error.h"

/* One conversion's, for use by one thread. All zeros hold nothing. */
struct budget {
    uint64_t held;
    bool has_turn;
};

struct bulk {
    void *at;
    uint64_t bytes;
};

/* Refuses a total that no conversion may hold. */
enum status budget_check(uint64_t bytes, struct error *err);

/* Once all its arrays are released. */
void budget_close(struct budget *budget);

/* Makes it at least that large, with zeros at the end. It may move, and may wait for a turn. */
enum status bulk_reserve(struct bulk *bulk, uint64_t bytes, struct budget *budget,
                         struct error *err);
void bulk_release(struct bulk *bulk, struct budget *budget);

#endif

/* What a job's workers will be sent; see proto/work.h. Jobs share one copy of each small stored
 * array, since a sweep of many jobs tends to name the same few. Any thread may make these calls. */
#ifndef WARPQ_SERVER_SERVICE_PACKED_WORK_H
#define WARPQ_SERVER_SERVICE_PACKED_WORK_H

#include <stdatomic.h>

#include "proto/channel.h"
#include "proto/plan.h"

struct packed_work {
    char *text;
    size_t text_bytes;
    struct shared_array **arrays;
    size_t array_count;
    atomic_uint_fast64_t *account;
};

/* `plan` came from `request`. The result borrows from neither. Its bytes count in `account`, which
 * must last for good; a shared array counts once. */
struct packed_work packed_work_make(const char *request, size_t request_bytes,
                                    const struct plan *plan, atomic_uint_fast64_t *account);

/* All three parts, which the caller frees. */
char *packed_work_join(const struct packed_work *work, size_t *size);

/* Takes over `head`. */
void packed_work_send(const struct packed_work *work, struct channel *channel, json_t *head);

/* Takes one that is zeroed. */
void packed_work_release(struct packed_work *work);

#endif

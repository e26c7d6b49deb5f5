/* What a job's workers will be sent; see proto/work.h. Parcels share one copy of each small stored
 * array, since a sweep of many jobs tends to name the same few. Any thread may make these calls. */
#ifndef WARPQ_SERVER_SERVICE_PARCEL_H
#define WARPQ_SERVER_SERVICE_PARCEL_H

#include "proto/channel.h"
#include "proto/plan.h"

struct parcel {
    char *text;
    size_t text_bytes;
    struct shared_array **arrays;
    size_t array_count;
};

/* `plan` came from `request`. The parcel borrows from neither. */
struct parcel parcel_pack(const char *request, size_t request_bytes, const struct plan *plan);

/* Takes over `head`. */
void parcel_send(const struct parcel *parcel, struct channel *channel, json_t *head);

/* Takes one that is zeroed. */
void parcel_release(struct parcel *parcel);

#endif

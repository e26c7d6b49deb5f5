#include "server/service/parcel.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/work.h"

/* A stored array never changes, so its id stands for its bytes. */
struct shared_array {
    char id[ID_SIZE]; /* First, to be the tree's key. */
    size_t users, size;
    char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *shared_arrays; /* A `tsearch` tree. */

static struct shared_array *share(const struct plan_array *array)
{
    pthread_mutex_lock(&lock);
    struct shared_array *const *found = tfind(array->id, &shared_arrays, id_compare);
    struct shared_array *shared = found ? *found : NULL;
    if (!shared) {
        size_t size = work_small_bytes(array);
        shared = alloc_zeroed(1, sizeof *shared + size);
        text_copy(shared->id, sizeof shared->id, array->id);
        shared->size = size;
        memcpy(shared->bytes, array->bytes, size);
        if (!tsearch(shared, &shared_arrays, id_compare))
            abort();
    }
    shared->users++;
    pthread_mutex_unlock(&lock);
    return shared;
}

static void let_go(struct shared_array *shared)
{
    pthread_mutex_lock(&lock);
    if (--shared->users == 0) {
        tdelete(shared, &shared_arrays, id_compare);
        free(shared);
    }
    pthread_mutex_unlock(&lock);
}

struct parcel parcel_pack(const char *request, size_t request_bytes, const struct plan *plan)
{
    struct parcel parcel = {0};
    parcel.text = work_pack_text(request, request_bytes, plan, &parcel.text_bytes);
    for (size_t a = 0; a < plan->array_count; a++) {
        if (work_small_bytes(&plan->arrays[a]) == 0)
            continue;
        parcel.arrays =
            alloc_grow(parcel.arrays, parcel.array_count, sizeof(struct shared_array *));
        parcel.arrays[parcel.array_count++] = share(&plan->arrays[a]);
    }
    return parcel;
}

void parcel_send(const struct parcel *parcel, struct channel *channel, json_t *head)
{
    size_t size = parcel->text_bytes;
    for (size_t a = 0; a < parcel->array_count; a++)
        size += parcel->arrays[a]->size;
    char *work = alloc_zeroed(1, size);
    char *next = mempcpy(work, parcel->text, parcel->text_bytes);
    for (size_t a = 0; a < parcel->array_count; a++)
        next = mempcpy(next, parcel->arrays[a]->bytes, parcel->arrays[a]->size);
    channel_send(channel, head, work, size);
    free(work);
}

void parcel_release(struct parcel *parcel)
{
    for (size_t a = 0; a < parcel->array_count; a++)
        let_go(parcel->arrays[a]);
    free(parcel->arrays);
    free(parcel->text);
    *parcel = (struct parcel){0};
}

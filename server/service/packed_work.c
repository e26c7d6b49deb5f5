#include "server/service/packed_work.h"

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
    atomic_uint_fast64_t *account; /* Of the job that brought it in. */
    char bytes[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *shared_arrays; /* A `tsearch` tree. */

static struct shared_array *share(const struct plan_array *array, atomic_uint_fast64_t *account)
{
    pthread_mutex_lock(&lock);
    struct shared_array *const *found = tfind(array->id, &shared_arrays, id_compare);
    struct shared_array *shared = found ? *found : NULL;
    if (!shared) {
        size_t size = work_small_bytes(array);
        shared = alloc_zeroed(1, sizeof *shared + size);
        text_copy(shared->id, sizeof shared->id, array->id);
        shared->size = size;
        shared->account = account;
        *account += size;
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
        *shared->account -= shared->size;
        free(shared);
    }
    pthread_mutex_unlock(&lock);
}

struct packed_work packed_work_make(const char *request, size_t request_bytes,
                                    const struct plan *plan, atomic_uint_fast64_t *account)
{
    struct packed_work work = {.account = account};
    work.text = work_pack_text(request, request_bytes, plan, &work.text_bytes);
    *account += work.text_bytes;
    for (size_t a = 0; a < plan->array_count; a++) {
        if (work_small_bytes(&plan->arrays[a]) == 0)
            continue;
        work.arrays = alloc_grow(work.arrays, work.array_count, sizeof(struct shared_array *));
        work.arrays[work.array_count++] = share(&plan->arrays[a], account);
    }
    return work;
}

char *packed_work_join(const struct packed_work *work, size_t *size)
{
    *size = work->text_bytes;
    for (size_t a = 0; a < work->array_count; a++)
        *size += work->arrays[a]->size;
    char *blob = alloc_zeroed(1, *size);
    char *next = mempcpy(blob, work->text, work->text_bytes);
    for (size_t a = 0; a < work->array_count; a++)
        next = mempcpy(next, work->arrays[a]->bytes, work->arrays[a]->size);
    return blob;
}

void packed_work_send(const struct packed_work *work, struct channel *channel, json_t *head)
{
    if (work->array_count == 0) {
        channel_send(channel, head, work->text, work->text_bytes);
        return;
    }
    size_t size = 0;
    char *blob = packed_work_join(work, &size);
    channel_send(channel, head, blob, size);
    free(blob);
}

void packed_work_release(struct packed_work *work)
{
    for (size_t a = 0; a < work->array_count; a++)
        let_go(work->arrays[a]);
    if (work->account)
        *work->account -= work->text_bytes;
    free(work->arrays);
    free(work->text);
    *work = (struct packed_work){0};
}

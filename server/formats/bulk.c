#include "server/formats/bulk.h"

#include <inttypes.h>
#include <pthread.h>
#include <sys/mman.h>

#include "proto/base.h"
#include "proto/process.h"

#define LARGE_BYTES MIB(128)
#define HUGE_PAGE_BYTES MIB(2)

static pthread_mutex_t large_graph_turn = PTHREAD_MUTEX_INITIALIZER;

enum status budget_check(uint64_t bytes, struct error *err)
{
    if (bytes <= LARGE_BYTES)
        return WQ_OK;
    uint64_t limit = process_memory_bytes() / 2;
    if (bytes > limit)
        return FAIL(err, WQ_TOO_LARGE,
                    "converting the graph takes %" PRIu64 " bytes of memory or more, and the limit "
                    "is %" PRIu64 ", half of what the daemon has",
                    bytes, limit);
    return WQ_OK;
}

void budget_close(struct budget *budget)
{
    if (budget->has_turn)
        pthread_mutex_unlock(&large_graph_turn);
    budget->has_turn = false;
}

enum status bulk_reserve(struct bulk *bulk, uint64_t bytes, struct budget *budget,
                         struct error *err)
{
    if (bulk->at && bytes <= bulk->bytes)
        return WQ_OK;
    bytes = max_u64(max_u64(bytes, 1), bulk->bytes + bulk->bytes / 8);
    bytes = round_up_u64(bytes, bytes > HUGE_PAGE_BYTES ? HUGE_PAGE_BYTES : KIB(64));
    uint64_t held = budget->held - bulk->bytes + bytes;
    TRY(budget_check(held, err));
    if (held > LARGE_BYTES && !budget->has_turn) {
        pthread_mutex_lock(&large_graph_turn);
        budget->has_turn = true;
    }
    void *at = bulk->at
                   ? mremap(bulk->at, bulk->bytes, bytes, MREMAP_MAYMOVE)
                   : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (at == MAP_FAILED)
        return FAIL(err, WQ_TOO_LARGE,
                    "the daemon cannot get %" PRIu64 " bytes of memory to convert the graph", held);
    /* Only a hint. It spares most page faults, and a sort most of its misses in the TLB. */
    (void)madvise(at, bytes, MADV_HUGEPAGE);
    *bulk = (struct bulk){at, bytes};
    budget->held = held;
    return WQ_OK;
}

void bulk_release(struct bulk *bulk, struct budget *budget)
{
    if (bulk->at)
        munmap(bulk->at, bulk->bytes);
    budget->held -= bulk->bytes;
    *bulk = (struct bulk){0};
}

/* A graph's arrays are mapped with room to spare, where ASan would miss a stray access. The linker
 * sends the calls here, to forbid what lies beyond the size that was asked for. */
#include <stddef.h>

#include "server/formats/bulk.h"

void forbid(const void *at, size_t bytes) __asm__("__asan_poison_memory_region");
void allow(const void *at, size_t bytes) __asm__("__asan_unpoison_memory_region");

__typeof__(bulk_reserve) real_reserve __asm__("__real_bulk_reserve");
__typeof__(bulk_reserve) guarded_reserve __asm__("__wrap_bulk_reserve");
__typeof__(bulk_release) real_release __asm__("__real_bulk_release");
__typeof__(bulk_release) guarded_release __asm__("__wrap_bulk_release");

enum status guarded_reserve(struct bulk *bulk, uint64_t bytes, struct budget *budget,
                            struct error *err)
{
    if (bulk->at && bytes <= bulk->bytes) {
        allow(bulk->at, bytes);
        return WQ_OK;
    }
    allow(bulk->at, bulk->bytes);
    TRY(real_reserve(bulk, bytes, budget, err));
    forbid((char *)bulk->at + bytes, bulk->bytes - bytes);
    return WQ_OK;
}

void guarded_release(struct bulk *bulk, struct budget *budget)
{
    allow(bulk->at, bulk->bytes);
    real_release(bulk, budget);
}

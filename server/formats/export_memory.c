#include "server/formats/export_memory.h"

#include <inttypes.h>
#include <stdatomic.h>

#include "proto/base.h"
#include "proto/process.h"

/* Every download has a piece of about this size, and the limit on connections covers those. */
#define PETTY_BYTES MIB(2)

enum { RETRY_AFTER_S = 5 };

static atomic_uint_fast64_t total_bytes;

static enum status check(uint64_t others, uint64_t bytes, struct error *err)
{
    if (others == 0 || bytes <= PETTY_BYTES)
        return WQ_OK;
    uint64_t limit = process_memory_bytes() / 4;
    if (others + bytes <= limit)
        return WQ_OK;
    return FAIL_FOR(RETRY_AFTER_S, err, WQ_BUSY,
                    "the download needs %" PRIu64 " bytes of memory, others hold %" PRIu64
                    ", and the limit for all is %" PRIu64 ", a quarter of what the daemon has",
                    bytes, others, limit);
}

enum status export_memory_check(uint64_t bytes, struct error *err)
{
    return check(total_bytes, bytes, err);
}

enum status export_memory_hold(uint64_t *held, uint64_t bytes, struct error *err)
{
    uint64_t counted = bytes > PETTY_BYTES ? bytes : 0;
    uint64_t total = total_bytes;
    do
        TRY(counted > *held ? check(total - *held, counted, err) : WQ_OK);
    while (!atomic_compare_exchange_weak(&total_bytes, &total, total - *held + counted));
    *held = counted;
    return WQ_OK;
}

void export_memory_release(uint64_t *held)
{
    total_bytes -= *held;
    *held = 0;
}

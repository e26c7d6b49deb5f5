#include "proto/arch.h"

#include <limits.h>
#include <string.h>

#include "proto/base.h"
#include "proto/names.h"

#define ARCH(major, minor, ...)                                                                    \
    {                                                                                              \
        "sm_" #major #minor, major, minor, __VA_ARGS__                                             \
    }

// clang-format off
const struct arch arch_table[] = {
    /*          threads  blocks  registers, K   shared, KiB   lanes
                                   SM  block     SM  block          */
    ARCH(3, 5,     2048,     16,   64,    64,    48,    48,     192),
    ARCH(3, 7,     2048,     16,  128,    64,   112,    48,     192),
    ARCH(5, 0,     2048,     32,   64,    64,    64,    48,     128),
    ARCH(5, 2,     2048,     32,   64,    64,    96,    48,     128),
    ARCH(5, 3,     2048,     32,   64,    32,    64,    48,     128),
    ARCH(6, 0,     2048,     32,   64,    64,    64,    48,      64),
    ARCH(6, 1,     2048,     32,   64,    64,    96,    48,     128),
    ARCH(6, 2,     2048,     32,   64,    32,    64,    48,     128),
    ARCH(7, 0,     2048,     32,   64,    64,    96,    96,      64),
    ARCH(7, 2,     2048,     32,   64,    64,    96,    96,      64),
    ARCH(7, 5,     1024,     16,   64,    64,    64,    64,      64),
    ARCH(8, 0,     2048,     32,   64,    64,   164,   163,      64),
    ARCH(8, 6,     1536,     16,   64,    64,   100,    99,     128),
    ARCH(8, 7,     1536,     16,   64,    64,   164,   163,     128),
    ARCH(8, 8,     1536,     16,   64,    64,   100,    99,     128),
    ARCH(8, 9,     1536,     24,   64,    64,   100,    99,     128),
    ARCH(9, 0,     2048,     32,   64,    64,   228,   227,     128),
    ARCH(10, 0,    2048,     32,   64,    64,   228,   227,     128),
    ARCH(10, 1,    1536,     24,   64,    64,   228,   227,     128),
    ARCH(10, 3,    2048,     32,   64,    64,   228,   227,     128),
    ARCH(11, 0,    1536,     24,   64,    64,   228,   227,     128),
    ARCH(12, 0,    1536,     24,   64,    64,   100,    99,     128),
    ARCH(12, 1,    1536,     24,   64,    64,   100,    99,     128),
    {0},
};
// clang-format on

enum status arch_find(const char *name, const struct arch **arch, struct error *err)
{
    const char *names[COUNT_OF(arch_table)];
    for (size_t i = 0; i < COUNT_OF(arch_table); i++)
        names[i] = arch_table[i].name;
    char plain[32];
    text_copy(plain, sizeof plain, name);
    size_t length = strlen(plain);
    if (length > 0 && strchr("af", plain[length - 1]))
        plain[length - 1] = '\0';
    int index = names_find(names, plain);
    if (index < 0)
        TRY(names_pick(names, "arch", name, &index, err));
    *arch = &arch_table[index];
    return WQ_OK;
}

const struct arch *arch_of(int major, int minor)
{
    for (const struct arch *arch = arch_table; arch->name; arch++)
        if (arch->major == major && arch->minor == minor)
            return arch;
    return NULL;
}

static int round_up(int value, int unit)
{
    return (value + unit - 1) / unit * unit;
}

/* A warp takes registers 256 at a time, all from one partition of the register file. A block is
 * admitted as if its warps filled four partitions evenly, even on sm_60, which has two. */
static int blocks_by_registers(const struct arch *arch, int warps, int registers)
{
    int per_warp = round_up(registers * WARP_THREADS, 256);
    if (per_warp == 0)
        return INT_MAX;
    if (per_warp * round_up(warps, 4) > 1024 * arch->registers_per_block_k)
        return 0;
    int partitions = arch->major == 6 && arch->minor == 0 ? 2 : 4;
    return 1024 * arch->registers_per_sm_k / partitions / per_warp * partitions / warps;
}

/* From Ampere on, the system takes a kibibyte of each block's. */
static int blocks_by_shared_memory(const struct arch *arch, int bytes)
{
    if (bytes > 1024 * arch->shared_per_block_kib)
        return 0;
    int taken = arch->major >= 8 ? round_up(bytes + 1024, 128) : round_up(bytes, 256);
    return taken == 0 ? INT_MAX : 1024 * arch->shared_per_sm_kib / taken;
}

struct occupancy arch_occupancy(const struct arch *arch, struct demand demand)
{
    int warps = round_up(demand.threads, WARP_THREADS) / WARP_THREADS;
    /* On a tie the earlier is named: first the limit that no change to the kernel could lift. */
    const struct occupancy limits[] = {
        {arch->threads_per_sm / WARP_THREADS / warps, .limiter = "warps"},
        {blocks_by_registers(arch, warps, demand.registers), .limiter = "registers"},
        {blocks_by_shared_memory(arch, demand.shared_bytes), .limiter = "shared_memory"},
        {arch->blocks_per_sm, .limiter = "blocks"},
    };
    struct occupancy least = limits[0];
    for (size_t i = 1; i < COUNT_OF(limits); i++)
        if (limits[i].blocks_per_sm < least.blocks_per_sm)
            least = limits[i];
    least.theoretical = (double)(least.blocks_per_sm * warps * WARP_THREADS) / arch->threads_per_sm;
    return least;
}

json_t *occupancy_to_json(struct occupancy occupancy)
{
    return json_pack("{s:f, s:s, s:i}", "theoretical", occupancy.theoretical, "limiter",
                     occupancy.limiter, "blocks_per_sm", occupancy.blocks_per_sm);
}

/* Occupancy, against known cases and the toolkit's own calculator. */
#include "tests/unit/unit.h"

#include "proto/arch.h"

#if WARPQ_CUDA
#include <cuda_occupancy.h>
#endif

static void assert_occupancy(const char *name, struct demand demand, int blocks,
                             const char *limiter)
{
    const struct arch *arch = NULL;
    struct error err;
    assert_ok(arch_find(name, &arch, &err), &err);
    assert_int_equal(arch_occupancy(arch, demand).blocks_per_sm, blocks);
    assert_string_equal(arch_occupancy(arch, demand).limiter, limiter);
}

TEST(each_limit_binds_where_it_should)
{
    assert_occupancy("sm_90a", (struct demand){256, 32, 0}, 8, "warps");
    assert_occupancy("sm_90", (struct demand){256, 33, 0}, 6, "registers");
    assert_occupancy("sm_90", (struct demand){1024, 65, 0}, 0, "registers");
    assert_occupancy("sm_86", (struct demand){128, 16, 49152}, 2, "shared_memory");
    assert_occupancy("sm_35", (struct demand){32, 16, 0}, 16, "blocks");
}

#if WARPQ_CUDA
/* False for a card that this toolkit does not know. */
static bool compare_with_toolkit(const struct arch *arch, struct demand demand)
{
    cudaOccDeviceProp card = {
        .computeMajor = arch->major,
        .computeMinor = arch->minor,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiprocessor = arch->threads_per_sm,
        .regsPerBlock = 1024 * arch->registers_per_block_k,
        .regsPerMultiprocessor = 1024 * arch->registers_per_sm_k,
        .warpSize = 32,
        .sharedMemPerBlock = KIB(48),
        .sharedMemPerMultiprocessor = KIB(arch->shared_per_sm_kib),
        .numSms = 1,
        .sharedMemPerBlockOptin = KIB(arch->shared_per_block_kib),
        .reservedSharedMemPerBlock = arch->major >= 8 ? 1024 : 0,
    };
    cudaOccFuncAttributes kernel = {.maxThreadsPerBlock = 1024,
                                    .numRegs = demand.registers,
                                    .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                    .maxDynamicSharedSizeBytes = (size_t)demand.shared_bytes,
                                    .numBlockBarriers = 1};
    cudaOccDeviceState device = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    cudaOccResult theirs = {0};
    cudaOccError result = cudaOccMaxActiveBlocksPerMultiprocessor(
        &theirs, &card, &kernel, &device, demand.threads, (size_t)demand.shared_bytes);
    if (result == CUDA_OCC_ERROR_UNKNOWN_DEVICE)
        return false;
    assert_int_equal(result, CUDA_OCC_SUCCESS);
    int ours = arch_occupancy(arch, demand).blocks_per_sm;
    if (ours != theirs.activeBlocksPerMultiprocessor)
        fail_msg("%s, %d threads, %d registers, %d bytes: %d blocks, but CUDA says %d", arch->name,
                 demand.threads, demand.registers, demand.shared_bytes, ours,
                 theirs.activeBlocksPerMultiprocessor);
    return true;
}

TEST(every_architecture_agrees_with_the_toolkits_calculator)
{
    int compared = 0;
    for (const struct arch *arch = arch_table; arch->name; arch++) {
        for (int threads = 1; threads <= 1024; threads += 31)
            for (int registers = 0; registers <= 255; registers++)
                compared += compare_with_toolkit(arch, (struct demand){threads, registers, 0});
        for (int bytes = 0; bytes <= 1024 * arch->shared_per_block_kib + 256; bytes += 64) {
            compare_with_toolkit(arch, (struct demand){32, 16, bytes});
            compare_with_toolkit(arch, (struct demand){1 + (int)random_below(1024),
                                                       (int)random_below(256), bytes + 1});
        }
    }
    assert_true(compared > 100000);
}
#endif

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_binds_where_it_should),
#if WARPQ_CUDA
        cmocka_unit_test(every_architecture_agrees_with_the_toolkits_calculator),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

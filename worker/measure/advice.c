#include "worker/measure/advice.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "proto/base.h"

#define NEAR_LIMIT 0.7
#define ENOUGH_OCCUPANCY 0.5

/* printf's arguments and the slow path of sinf take frames up to this size. */
enum { HARMLESS_FRAME_BYTES = 64 };

static PRINTF_LIKE(3) void say(json_t *advice, const char *code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_array_append_new(
        advice, json_pack("{s:s, s:o}", "code", code, "message", json_vsprintf(format, args)));
    va_end(args);
}

static int warps_in_block(const struct kernel_figures *figures)
{
    return (figures->demand.threads + WARP_THREADS - 1) / WARP_THREADS;
}

static double counter(const struct kernel_figures *figures, enum counter which)
{
    return figures->counters ? figures->counters[which] : NAN;
}

/* Not even the cache gives twice the memory's peak: such a figure means that the kernel touched
 * less than it was credited with. */
static bool is_near_limit(const struct kernel_figures *figures)
{
    double useful_issue = counter(figures, COUNTER_ISSUE_PERCENT) / 100 *
                          counter(figures, COUNTER_WORKING_THREADS_PER_WARP) / WARP_THREADS;
    bool spills = figures->compiled->spill_bytes > 0; /* Their instructions are of no use. */
    return (figures->bandwidth_fraction >= NEAR_LIMIT && figures->bandwidth_fraction < 2) ||
           figures->flops_fraction >= NEAR_LIMIT || (useful_issue >= 0.85 && !spills);
}

static bool is_enough(const struct arch *arch, struct demand demand)
{
    return arch_occupancy(arch, demand).theoretical >= ENOUGH_OCCUPANCY;
}

/* Each of the two is lowered, if need be, until it alone would allow enough. */
static struct demand demand_that_lifts(const struct arch *arch, struct demand demand)
{
    while (demand.registers > 0 &&
           !is_enough(arch, (struct demand){demand.threads, demand.registers, 0}))
        demand.registers--;
    demand.shared_bytes =
        (int)min_u64((uint64_t)demand.shared_bytes, KIB(arch->shared_per_block_kib));
    while (demand.shared_bytes > 0 &&
           !is_enough(arch, (struct demand){demand.threads, 0, demand.shared_bytes}))
        demand.shared_bytes = (demand.shared_bytes - 1) / 128 * 128;
    return demand;
}

static void advise_occupancy(const struct kernel_figures *figures, json_t *advice)
{
    const struct arch *arch = figures->arch;
    struct demand now = figures->demand;
    if (!arch || now.threads > BLOCK_MAX_THREADS)
        return;
    double percent = 100 * arch_occupancy(arch, now).theoretical;
    if (arch_occupancy(arch, (struct demand){.threads = now.threads}).theoretical <=
        ENOUGH_OCCUPANCY) {
        say(advice, "occupancy",
            "Occupancy is %.0f%%: a multiprocessor holds only %d blocks of %d threads. Use 128 or "
            "256 threads a block.",
            percent, arch_occupancy(arch, (struct demand){.threads = now.threads}).blocks_per_sm,
            now.threads);
        return;
    }
    if (is_enough(arch, now))
        return;
    struct demand then = demand_that_lifts(arch, now);
    struct occupancy lifted = arch_occupancy(arch, then);
    struct text text;
    FILE *out = text_open(&text);
    if (then.registers < now.registers)
        fprintf(out, "%d registers a thread in place of %d, as __launch_bounds__(%d, %d) asks%s",
                then.registers, now.registers, now.threads, lifted.blocks_per_sm,
                then.shared_bytes < now.shared_bytes ? ", and " : "");
    if (then.shared_bytes < now.shared_bytes)
        fprintf(out, "%d bytes of shared memory a block in place of %d", then.shared_bytes,
                now.shared_bytes);
    char *change = text_take(&text);
    say(advice, "occupancy",
        "Occupancy is %.0f%%, which leaves few warps to hide latency. It would be %.0f%% with %s.",
        percent, 100 * lifted.theoretical, change);
    free(change);
}

static void advise_spills(const struct kernel_figures *figures, json_t *advice)
{
    const struct compiled_facts *compiled = figures->compiled;
    if (compiled->spill_bytes > 0)
        say(advice, "spills",
            "Each thread spills %d bytes to local memory, because %d registers are too few. Relax "
            "__launch_bounds__ or --maxrregcount, or keep fewer values live.",
            compiled->spill_bytes, figures->demand.registers);
    else if (compiled->local_bytes > HARMLESS_FRAME_BYTES)
        say(advice, "spills",
            "Each thread keeps %d bytes in local memory, which is as slow as global. An array "
            "stays in registers only if every index is known at compile time: unroll its loops.",
            compiled->local_bytes);
}

static void advise_grid(const struct kernel_figures *figures, json_t *advice)
{
    /* Cards are not powers of two: 128 blocks on 132 multiprocessors is no flaw. */
    if (figures->blocks < 0.9 * figures->multiprocessors)
        say(advice, "small_grid",
            "The grid has %.0f block%s for %.0f multiprocessors, so %.0f%% of the card is idle. "
            "Launch at least %.0f, and better several times that.",
            figures->blocks, figures->blocks == 1 ? "" : "s", figures->multiprocessors,
            100 * (1 - figures->blocks / figures->multiprocessors), figures->multiprocessors);
}

static void advise_block(const struct kernel_figures *figures, json_t *advice)
{
    int lanes = warps_in_block(figures) * WARP_THREADS;
    if (figures->demand.threads < lanes)
        say(advice, "partial_warp",
            "A block of %d threads takes %d lanes, and %d of them never work. Use a multiple of "
            "32, such as %d.",
            figures->demand.threads, lanes, lanes - figures->demand.threads, lanes);
}

/* A warp whose threads move n adjacent bytes each touches n sectors of 32 bytes. */
static void advise_coalescing(const struct kernel_figures *figures, json_t *advice)
{
    double need[] = {fmax(4, figures->compiled->load_bytes),
                     fmax(4, figures->compiled->store_bytes)};
    double sectors[] = {counter(figures, COUNTER_LOAD_SECTORS),
                        counter(figures, COUNTER_STORE_SECTORS)};
    double requests[] = {counter(figures, COUNTER_LOAD_REQUESTS),
                         counter(figures, COUNTER_STORE_REQUESTS)};
    double waste[] = {sectors[0] - need[0] * requests[0], sectors[1] - need[1] * requests[1]};
    int worse = waste[1] > waste[0];
    if (sectors[worse] >= 1.75 * need[worse] * requests[worse] &&
        waste[worse] > 0.25 * (sectors[0] + sectors[1]))
        say(advice, "uncoalesced",
            "A warp's global %s touches %.1f sectors of 32 bytes, where adjacent addresses would "
            "touch at most %.0f. Let threadIdx.x run along the last axis, or go through shared "
            "memory.",
            worse ? "store" : "load", sectors[worse] / requests[worse], need[worse]);
}

/* The counter also takes in waits for the cache, which come to a fraction of a pass. */
static void advise_banks(const struct kernel_figures *figures, json_t *advice)
{
    double passes = counter(figures, COUNTER_SHARED_WAVEFRONTS);
    double ways = passes / (passes - counter(figures, COUNTER_BANK_CONFLICTS));
    if (figures->demand.shared_bytes > 0 && isfinite(ways) && ways >= 1.5)
        say(advice, "bank_conflicts",
            "Shared memory takes %.1f times the passes that it needs, because a warp's threads "
            "meet in one bank. Pad a tile's rows by one element, or give adjacent threads adjacent "
            "words.",
            ways);
}

/* Predicates are left out: they idle whole warps too, which is no divergence. */
static void advise_divergence(const struct kernel_figures *figures, json_t *advice)
{
    double present = (double)figures->demand.threads / warps_in_block(figures);
    double active = counter(figures, COUNTER_THREADS_PER_WARP);
    if (active < 0.7 * present)
        say(advice, "divergence",
            "On average only %.1f of a warp's %.0f threads are active, because they take different "
            "branches. Give neighbouring threads the same path and the same number of turns.",
            active, present);
}

json_t *advice_for_kernel(const struct kernel_figures *figures)
{
    static void (*const rules[])(const struct kernel_figures *, json_t *) = {
        advise_grid,   advise_coalescing, advise_banks, advise_divergence,
        advise_spills, advise_occupancy,  advise_block};
    json_t *advice = json_array();
    if (is_near_limit(figures))
        return advice;
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        rules[i](figures, advice);
    return advice;
}

/* Below a tenth of a millisecond, the copies are a small part of any job's round trip. */
void advice_add_transfers(json_t *advice, double copy_in_bytes, double copy_in_s, double kernels_s)
{
    if (copy_in_s >= 1e-4 && copy_in_s >= 2 * kernels_s && kernels_s > 0)
        say(advice, "transfer_bound",
            "Copying %.0f MB to the card took %.0f times as long as the job's kernels, so no "
            "faster kernel will help much. Do more in one job with steps, or send a narrower type.",
            copy_in_bytes / 1e6, copy_in_s / kernels_s);
}

/* Properties that must hold whatever chance decides. Each is tried with a few fixed seeds, and
 * names the one that fails. WARPQ_SEED=N tries that alone, and WARPQ_SEEDS=N so many from there. */
#ifndef WARPQ_TESTS_UNIT_SEEDS_H
#define WARPQ_TESTS_UNIT_SEEDS_H

#include "tests/unit/unit.h"

#include <math.h>
#include <string.h>

static struct {
    unsigned long seed; /* 0 unless it is being tried. */
    CMFixtureFunction clear;
} trial;

static inline unsigned long seeds_setting(const char *name, unsigned long otherwise)
{
    const char *text = getenv(name);
    return text ? strtoul(text, NULL, 10) : otherwise;
}

static inline void seeds_try(unsigned long count, void (*property)(void), CMFixtureFunction clear)
{
    unsigned long first = seeds_setting("WARPQ_SEED", 1);
    count = seeds_setting("WARPQ_SEEDS", getenv("WARPQ_SEED") ? 1 : count);
    assert_true(first > 0 && count > 0);
    print_message("seeds %lu to %lu\n", first, first + count - 1);
    trial.clear = clear;
    for (trial.seed = first; trial.seed < first + count; trial.seed++) {
        uint64_t mixed = hash_bytes(&trial.seed, sizeof trial.seed);
        memcpy(random_state, &mixed, sizeof random_state);
        property();
        clear(NULL);
    }
    trial.seed = 0;
}

static inline int seeds_name_failure(void **state)
{
    if (trial.seed == 0)
        return 0;
    print_error("it failed with WARPQ_SEED=%lu\n", trial.seed);
    trial.seed = 0;
    return trial.clear(state);
}

/* `clear` follows each seed. */
#define PROPERTY(name, seed_count, clear)                                                          \
    static void name##_once(void);                                                                 \
    TEST(name)                                                                                     \
    {                                                                                              \
        seeds_try(seed_count, name##_once, clear);                                                 \
    }                                                                                              \
    static void name##_once(void)

#define WITH_EACH_SEED(property) cmocka_unit_test_teardown(property, seeds_name_failure)

static inline int random_in(int least, int most)
{
    return least + (int)random_below((uint64_t)(most - least) + 1);
}

/* Each order of magnitude is as likely as the next. */
static inline double random_scale(double least, double most)
{
    return least * pow(most / least, (double)random_below(1 << 20) / (1 << 20));
}

#define assert_at_most(value, most)                                                                \
    do {                                                                                           \
        if (!((double)(value) <= (double)(most)))                                                  \
            fail_msg("%s is %g, and %s is %g", #value, (double)(value), #most, (double)(most));    \
    } while (0)

#endif

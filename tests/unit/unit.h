/* cmocka, with the headers that it expects first, and a repeatable source of chance. */
#ifndef WARPQ_TESTS_UNIT_UNIT_H
#define WARPQ_TESTS_UNIT_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "proto/base.h"

/* A test that has no use for cmocka's state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Unlike cmocka's assertions, this is known to the analyser not to return on failure. */
#define assert_ok(call, err)                                                                       \
    do {                                                                                           \
        if ((call) != WQ_OK) {                                                                     \
            fail_msg("%s", (err)->message);                                                        \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

static unsigned short random_state[3] = {1, 2, 3};

static inline uint64_t random_below(uint64_t bound)
{
    if (bound == 0)
        abort();
    return (uint64_t)nrand48(random_state) % bound;
}

#endif

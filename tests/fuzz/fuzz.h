/* What all of the fuzzers' targets share. A check that fails aborts, which keeps the input. */
#ifndef WARPQ_TESTS_FUZZ_FUZZ_H
#define WARPQ_TESTS_FUZZ_FUZZ_H

#include <jansson.h>

#include "proto/base.h"

/* Each target defines it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(call, err)                                                                      \
    ((call) == WQ_OK ? (void)0 : fuzz_fail(__FILE__, __LINE__, (err)->message))

_Noreturn void fuzz_fail(const char *file, int line, const char *what);

/* Requires an error that blames the input, and says why. */
void fuzz_check_refusal(enum status status, const struct error *err);

/* Requires that it is JSON. */
json_t *fuzz_load_json(const char *text);

/* With a NUL after it. The caller frees it. */
char *fuzz_text(const uint8_t *data, size_t size);

/* In $TMPDIR, and of this process alone. The caller frees it. */
char *fuzz_scratch_path(void);

#endif

/* Changes JSON as a tree. Most changes to its bytes would only meet the library's parser. */
#ifndef WARPQ_TESTS_FUZZ_JSON_MUTATOR_H
#define WARPQ_TESTS_FUZZ_JSON_MUTATOR_H

#include <stddef.h>
#include <stdint.h>

/* libFuzzer's own mutator, and the one that a target may define in its place. Both give the new
 * size. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

/* Changes the value that begins at `data + at`, and keeps what stands around it. Half of the time,
 * and if there is none, it leaves the whole input to libFuzzer. */
size_t json_mutate(uint8_t *data, size_t size, size_t room, size_t at, unsigned seed);

#endif

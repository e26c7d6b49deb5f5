/* A .npy file, as an array or as a graph's edges. */
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, "NUMPY", AS_ANY);
}

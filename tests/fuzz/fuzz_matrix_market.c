/* A Matrix Market file, dense or sparse. */
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, "MatrixMarket", AS_ANY);
}

/* CSV, TSV and their kin, and the guess at a file's format. */
#include "tests/fuzz/files.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_import(data, size, NULL, AS_ARRAY);
}

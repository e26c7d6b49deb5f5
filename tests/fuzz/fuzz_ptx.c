/* A user's PTX, as the worker reads it. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"
#include "worker/compile/ptx.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *ptx = fuzz_text(data, size);
    json_t *program = ptx_describe(ptx);
    REQUIRE(json_is_array(json_object_get(program, "kernels")));
    REQUIRE(json_is_array(json_object_get(program, "constants")));
    json_decref(program);
    free(ptx);
    return 0;
}

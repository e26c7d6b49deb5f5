/* The body of a submission: a job or a list of them, through to its plan. */
#include <stdlib.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/json_mutator.h"
#include "tests/fuzz/plans.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    return json_mutate(data, size, room, 0, seed);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *body = fuzz_text(data, size);
    struct error err = {0};
    enum status status = job_list_read(body, size, fuzz_plan, NULL, &err);
    if (status != WQ_OK)
        fuzz_check_refusal(status, &err);
    free(body);
    return 0;
}

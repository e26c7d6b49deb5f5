#include "worker/guest/suspects.h"

#include "proto/base.h"
#include "proto/json.h"
#include "worker/compile/ptx.h"

static const struct suspect {
    enum kernel_use use;
    cudaError_t fault;
    bool warns;
    const char *words;
} suspects[] = {
    /* After an earlier cooperative launch in the same context it may also hang, or pass. */
    {USES_GRID_SYNC, cudaErrorLaunchFailure, true,
     "it has a grid.sync(), which needs \"cooperative\": true"},
    {USES_DYNAMIC_SHARED, cudaErrorIllegalAddress, true,
     "it has an extern __shared__ array, and 'shared_bytes' gives that no room"},
    {USES_RECURSION, cudaErrorIllegalAddress, false,
     "it recurses, and may have outgrown a thread's stack of 1 KiB"},
    {USES_TRAP, cudaErrorLaunchFailure, false, "it may have reached a __trap()"},
};

static unsigned uses_in_doubt(const json_t *kernel, const struct user_kernel *user)
{
    unsigned provided =
        (user->cooperative ? USES_GRID_SYNC : 0) | (user->shared_bytes ? USES_DYNAMIC_SHARED : 0);
    return (unsigned)json_integer_at(kernel, "uses") & ~provided;
}

void suspects_warn(const json_t *kernel, const struct user_kernel *user, FILE *log)
{
    for (size_t i = 0; i < COUNT_OF(suspects); i++)
        if (suspects[i].warns && (suspects[i].use & uses_in_doubt(kernel, user)))
            fprintf(log, "warning: the kernel %.100s may fail: %s\n", json_text_at(kernel, "name"),
                    suspects[i].words);
    fflush(log);
}

const char *suspects_explain(const json_t *kernel, const struct user_kernel *user,
                             cudaError_t fault)
{
    for (size_t i = 0; i < COUNT_OF(suspects); i++)
        if (suspects[i].fault == fault && (suspects[i].use & uses_in_doubt(kernel, user)))
            return suspects[i].words;
    return NULL;
}

#include "proto/figures.h"

#include <string.h>

const char *const transfer_names[TRANSFER_COUNT] = {"h2d", "d2h", "peer"};

struct figures figures_of(const struct message *done)
{
    const struct tally *tally = done->storage;
    if (done->blob_bytes < sizeof *tally ||
        tally->kernel_count > (done->blob_bytes - sizeof *tally) / sizeof(struct kernel_tally))
        return (struct figures){0};
    const char *end = done->blob + done->blob_bytes;
    const struct kernel_tally *kernels = (const void *)(tally + 1);
    const char *metrics = (const char *)(kernels + tally->kernel_count);
    const char *first_nul = memchr(metrics, 0, (size_t)(end - metrics));
    const char *second_nul =
        first_nul ? memchr(first_nul + 1, 0, (size_t)(end - first_nul - 1)) : NULL;
    if (!second_nul || *metrics != '{')
        return (struct figures){0};
    return (struct figures){tally,         kernels,        metrics,
                            first_nul + 1, second_nul + 1, (size_t)(end - second_nul - 1)};
}

/* The host as a device. Every call has finished when it returns. It stages its copies like a GPU,
 * so that a machine without one runs the same pipeline. */
#include "kernels/device.h"

#include <inttypes.h>
#include <malloc.h>
#include <omp.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/process.h"

/* An equal share of the host's memory, or its control group's. Not of the free pages: the page
 * cache fills those, and gives way. */
static uint64_t share_bytes, taken_bytes;

static uint64_t cpu_free_bytes(struct device *device)
{
    (void)device;
    return share_bytes - min_u64(share_bytes, taken_bytes);
}

static enum status cpu_alloc(struct device *device, uint64_t bytes, void **memory,
                             struct error *err)
{
    (void)device;
    *memory = malloc(bytes);
    taken_bytes += malloc_usable_size(*memory);
    return *memory ? WQ_OK
                   : FAIL(err, WQ_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes of host memory",
                          bytes);
}

static void cpu_release(struct device *device, void *memory)
{
    (void)device;
    taken_bytes -= malloc_usable_size(memory);
    free(memory);
}

static enum status cpu_copy(struct device *device, int lane, enum copy_direction direction,
                            void *to, const void *from, uint64_t bytes, struct error *err)
{
    (void)device, (void)lane, (void)direction, (void)err;
    memcpy(to, from, bytes);
    return WQ_OK;
}

static enum status cpu_lane_wait(struct device *device, int lane, struct error *err)
{
    (void)device, (void)lane, (void)err;
    return WQ_OK;
}

static enum status cpu_zero(struct device *device, void *memory, uint64_t bytes, struct error *err)
{
    (void)device, (void)err;
    memset(memory, 0, bytes);
    return WQ_OK;
}

static enum status cpu_queue_wait(struct device *device, struct error *err)
{
    (void)device, (void)err;
    return WQ_OK;
}

static enum status cpu_queue_copy(struct device *device, enum copy_direction direction, void *to,
                                  const void *from, uint64_t bytes, struct error *err)
{
    return cpu_copy(device, 0, direction, to, from, bytes, err);
}

static enum status cpu_mark(struct device *device, uint64_t *mark, struct error *err)
{
    (void)device, (void)err;
    *mark = 0;
    return WQ_OK;
}

static bool cpu_reached(struct device *device, uint64_t mark)
{
    (void)device;
    return mark == 0;
}

struct device *cpu_device_open(int threads, int ranks_on_host)
{
    static const struct device_ops ops = {
        .free_bytes = cpu_free_bytes,
        .alloc = cpu_alloc,
        .release = cpu_release,
        .alloc_staging = cpu_alloc,
        .lane_copy = cpu_copy,
        .lane_wait = cpu_lane_wait,
        .queue_zero = cpu_zero,
        .queue_copy = cpu_queue_copy,
        .queue_wait = cpu_queue_wait,
        .queue_rejoin = cpu_queue_wait,
        .queue_mark = cpu_mark,
        .queue_reached = cpu_reached,
        .queue_check = cpu_queue_wait,
    };
    static struct device device = {.ops = &ops, .backend = BACKEND_CPU};
    share_bytes = process_memory_bytes() / (uint64_t)ranks_on_host;
    if (!getenv("OMP_NUM_THREADS"))
        omp_set_num_threads(threads);
    return &device;
}

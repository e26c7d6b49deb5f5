/* warpq-worker is one program with two roles: the rank that MPI starts, and the executor that the
 * rank starts. */
#include <stdlib.h>
#include <unistd.h>

#include "kernels/device.h"
#include "proto/base.h"
#include "proto/flags.h"
#include "proto/process.h"
#include "proto/state.h"
#include "worker/executor/executor.h"
#include "worker/rank/rank.h"

static int print_gpu_count(void)
{
    int count = 0;
    struct error err;
    if (cuda_device_count(&count, &err) != WQ_OK)
        count = 0;
    printf("%d\n", count);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    /* A chunk's launch and wait cost some 15 us, which is 1% of the time its bytes take to arrive.
     */
    struct worker_options options = {
        .device_memory_bytes = UINT64_MAX, .chunk_bytes = MIB(64), .argc = argc, .argv = argv};
    bool count_gpus = false;
    bool executor = false;
    const struct flag flags[] = {
        {"state", "DIR", STATE_FLAG_HELP, .text = &options.state},
        {"access", "FILE", "a copy of the daemon's worker.json", .text = &options.access},
        {"backend", "auto|cuda|cpu", "where kernels run [auto]", .choice = (int *)&options.backend,
         .choices = backend_names},
        {"device-memory", "SIZE", "the most that one job's arrays may take [all]",
         .size = &options.device_memory_bytes},
        {"share-gpu", NULL, "let several ranks use one card", .on = &options.share_gpu},
        {"chunk-size", "SIZE", "streamed input for each kernel launch [64M]",
         .size = &options.chunk_bytes},
        {"readers", "N", "threads that read and copy in [one a core, 2 to 16]",
         .count = &options.reader_threads},
        {"no-overlap", NULL, "make the pipeline's stages take turns", .on = &options.no_overlap},
        {"count-gpus", NULL, "print how many GPUs are usable, and stop", .on = &count_gpus},
        {"executor", NULL, "(how a rank starts its child)", .on = &executor},
        {0},
    };
    int exit_code = 0;
    if (!flags_parse("usage: mpirun -np GPUS warpq-worker [FLAGS]\n"
                     "Runs the jobs of a warpqd, one MPI rank a GPU.",
                     flags, argc, argv, &exit_code))
        return exit_code;
    if (count_gpus)
        return print_gpu_count();
    process_prepare();
    if (executor)
        return executor_main(&options);
    /* Not `exit`: libuv would join a thread that may be waiting for an executor that is stuck. */
    _exit(rank_main(&options));
}

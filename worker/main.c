/* warpq-worker is one program with several roles: the rank that MPI starts, and the children that
 * the rank starts. */
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernels/device.h"
#include "proto/base.h"
#include "proto/flags.h"
#include "proto/log.h"
#include "proto/process.h"
#include "proto/state.h"
#include "worker/comm/rank_link.h"
#include "worker/compile/compiler.h"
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

enum role { ROLE_RANK, ROLE_EXECUTOR, ROLE_GUEST, ROLE_COMPILER };

static int child_main(enum role role, const struct worker_options *options)
{
    fcntl(RANK_LINK_FD, F_SETFD, FD_CLOEXEC);
    struct error err;
    if (rank_link_start_pulse(&err) != WQ_OK) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    return role == ROLE_COMPILER ? compiler_main(options)
                                 : executor_main(options, role == ROLE_GUEST);
}

int main(int argc, char **argv)
{
    struct worker_options options = {
        .device_memory_bytes = UINT64_MAX,
        .cache_memory_bytes = UINT64_MAX,
        .toolkit = WARPQ_TOOLKIT,
        .compile_memory_bytes = MIB(4096),
        .compile_seconds = 60,
        .drain_s = 1, /* mpirun kills two seconds after it is told to stop. */
        .idle_exit_s = INFINITY,
        .degraded_exit_s = INFINITY,
        .frozen_after_s = 1e-3 * HEARTBEATS_MISSED_LIMIT * HEARTBEAT_MS,
        .argc = argc,
        .argv = argv};
    bool count_gpus = false;
    static const char *const roles[] = {"rank", "executor", "guest", "compiler", NULL};
    int role = ROLE_RANK;
    const struct flag flags[] = {
        {"state", "DIR", STATE_FLAG_HELP, .text = &options.state},
        {"access", "FILE", "a copy of the daemon's worker.json", .text = &options.access},
        {"remote-data", NULL, "never touch the daemon's folder [where it is out of sight]",
         .on = &options.remote_data},
        {"backend", "auto|cuda|cpu", "where kernels run [auto]", .choice = (int *)&options.backend,
         .choices = backend_names},
        {"device-memory", "SIZE", "the most that jobs and cached arrays may take [all]",
         .size = &options.device_memory_bytes},
        {"cache-memory", "SIZE", "of that, for cached arrays [all that is given, else half]",
         .size = &options.cache_memory_bytes, .takes_zero = true},
        {"share-gpu", NULL, "let several ranks use one card", .on = &options.share_gpu},
        {"idle-exit", "SECONDS", "end the pool once none of its ranks has had a job for so long",
         .seconds = &options.idle_exit_s},
        {"degraded-exit", "SECONDS", "the same, but only if the pool has lost a rank",
         .seconds = &options.degraded_exit_s},
        {"drain-for", "SECONDS", "after SIGTERM, what a running job is given to finish [1]",
         .seconds = &options.drain_s, .takes_zero = true},
        {"frozen-after", "SECONDS", "replace an executor whose heartbeat stops for so long [8]",
         .seconds = &options.frozen_after_s, .least_seconds = 2e-3 * HEARTBEAT_MS},
        {"chunk-size", "SIZE", "streamed input for each kernel launch [64M or 256M]",
         .size = &options.chunk_bytes},
        {"readers", "N", "threads that read and copy in [one a core, 2 to 16]",
         .count = &options.reader_threads},
        {"no-overlap", NULL, "make the pipeline's stages take turns", .on = &options.no_overlap},
        {"toolkit", "DIR", "the CUDA toolkit that compiles users' code [that of the build]",
         .text = &options.toolkit},
        {"compile-seconds", "N", "the most that one compilation may last [60]",
         .count = &options.compile_seconds},
        {"compile-memory", "SIZE", "the most that a compiler's process may take [4G]",
         .size = &options.compile_memory_bytes},
        {"allow-unconfined", NULL, "compile users' code even where there is no Landlock",
         .on = &options.allow_unconfined},
        {"count-gpus", NULL, "print how many GPUs are usable, and stop", .on = &count_gpus},
        {"role", "ROLE", "(how a rank starts its children)", .choice = &role, .choices = roles},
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
    if (role != ROLE_RANK)
        return child_main((enum role)role, &options);
    /* Not `exit`: libuv would join a thread that may be waiting for an executor that is stuck. */
    _exit(rank_main(&options));
}

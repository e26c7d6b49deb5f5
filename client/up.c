/* warpq up: the whole service on this machine, one rank a GPU, until Ctrl-C. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/supervise.h"
#include "proto/backend.h"
#include "proto/base.h"
#include "proto/flags.h"
#include "proto/log.h"
#include "server/options.h"

/* Two, so that a job written for several GPUs can be tried without any. */
enum { CPU_RANKS = 2 };

/* A pool that has lost a rank serves on. In such a lull it ends, and we start a whole one. */
#define DEGRADED_LULL_S "15"

struct up {
    struct settings daemon_settings;
    struct flag_list daemon_flags;
    const char *device_memory, *cache_memory;
    int backend, ranks;
    bool share_gpu, allow_unconfined;

    char *daemon_path, *worker_path;
    char rank_count[16];
    bool outlives_a_rank;
    struct program programs[2];
};

/* The three programs are built and installed side by side. */
static enum status find_programs(struct up *up, struct error *err)
{
    char *self = realpath("/proc/self/exe", NULL);
    if (!self)
        return FAIL_ERRNO(err, "find the folder of this program");
    *strrchr(self, '/') = '\0';
    up->daemon_path = text_format("%s/warpqd", self);
    up->worker_path = text_format("%s/warpq-worker", self);
    free(self);
    return WQ_OK;
}

static enum status choose_ranks(struct up *up, struct error *err)
{
    int gpus = 0;
    if (up->backend != BACKEND_CPU) {
        struct program probe = {.what = "warpq-worker",
                                .argv = (const char *[]){up->worker_path, "--count-gpus", NULL}};
        TRY(program_ask_number(&probe, &gpus, err));
    }
    if (up->ranks == 0)
        up->ranks = gpus;
    up->outlives_a_rank = gpus > 0 && up->ranks > 1;
    snprintf(up->rank_count, sizeof up->rank_count, "%d", up->ranks > 0 ? up->ranks : CPU_RANKS);
    return WQ_OK;
}

static void add_flag(struct program *program, const char *name, const char *value)
{
    if (!value)
        return;
    program_add(program, name);
    program_add(program, value);
}

static void describe_daemon(const struct up *up, struct program *daemon)
{
    daemon->what = "the daemon";
    program_add(daemon, up->daemon_path);
    for (size_t i = 0; i < up->daemon_flags.count; i++)
        program_add(daemon, up->daemon_flags.items[i]);
}

static void describe_pool(const struct up *up, struct program *pool)
{
    pool->what = "the pool of workers";
    program_add(pool, "mpirun");
    if (geteuid() == 0)
        program_add(pool, "--allow-run-as-root");
    program_add(pool, "--oversubscribe");
    if (up->outlives_a_rank)
        program_add(pool, "--enable-recovery");
    add_flag(pool, "--bind-to", "none");
    add_flag(pool, "-np", up->rank_count);
    program_add(pool, up->worker_path);
    add_flag(pool, "--state", up->daemon_settings.state);
    add_flag(pool, "--backend", backend_names[up->backend]);
    add_flag(pool, "--device-memory", up->device_memory);
    add_flag(pool, "--cache-memory", up->cache_memory);
    add_flag(pool, "--degraded-exit", up->outlives_a_rank ? DEGRADED_LULL_S : NULL);
    if (up->share_gpu)
        program_add(pool, "--share-gpu");
    if (up->allow_unconfined)
        program_add(pool, "--allow-unconfined");
}

static enum status run(struct up *up, struct error *err)
{
    TRY(find_programs(up, err));
    TRY(choose_ranks(up, err));
    describe_daemon(up, &up->programs[0]);
    describe_pool(up, &up->programs[1]);
    log_info("starting the daemon and %s worker(s); Ctrl-C stops them, and `warpq env` says how to "
             "reach them",
             up->rank_count);
    return supervise(up->programs, COUNT_OF(up->programs), err);
}

static bool parse(struct up *up, int argc, char **argv, int *exit_code)
{
    const struct flag for_pool[] = {
        {"backend", "auto|cuda|cpu", "where kernels run [auto]", .choice = &up->backend,
         .choices = backend_names},
        {"ranks", "N", "how many workers [one a GPU, or 2 on the CPU]", .count = &up->ranks},
        {"share-gpu", NULL, "let several ranks use one card", .on = &up->share_gpu},
        {"device-memory", "SIZE", "the most that jobs and cached arrays may take [all]",
         .text = &up->device_memory},
        {"cache-memory", "SIZE", "of that, for cached arrays [all that is given, else half]",
         .text = &up->cache_memory},
        {"allow-unconfined", NULL, "compile users' code even where there is no Landlock",
         .on = &up->allow_unconfined},
        {0},
    };
    struct flag flags[MAX_FLAGS + COUNT_OF(for_pool)];
    size_t count = options_describe(&up->daemon_settings, flags);
    for (size_t i = 0; i < count; i++)
        flags[i].passed_on = &up->daemon_flags;
    memcpy(flags + count, for_pool, sizeof for_pool);
    return flags_parse(
        "usage: warpq up [FLAGS]\nRuns the daemon and a local pool of workers until Ctrl-C.", flags,
        argc, argv, exit_code);
}

int command_up(int argc, char **argv)
{
    struct up up = {0};
    int exit_code = 0;
    struct error err;
    if (parse(&up, argc, argv, &exit_code) && run(&up, &err) != WQ_OK) {
        log_error("%s", err.message);
        exit_code = EXIT_FAILURE;
    }
    for (size_t i = 0; i < COUNT_OF(up.programs); i++)
        free(up.programs[i].argv);
    for (size_t i = 0; i < up.daemon_flags.count; i++)
        free((char *)up.daemon_flags.items[i]);
    free(up.daemon_flags.items);
    free(up.daemon_settings.allowed_paths.items);
    free(up.daemon_path);
    free(up.worker_path);
    return exit_code;
}

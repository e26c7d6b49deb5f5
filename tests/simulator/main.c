/* Many simulated workers in one process, each with a link of its own to a real daemon. It fails if
 * a link is lost. On SIGTERM it prints what they saw, as JSON. */
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/flags.h"
#include "proto/id.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/process.h"
#include "tests/simulator/puppet.h"

enum { TICK_MS = 2, MAX_EVENTS = 256 };

struct options {
    const char *access;
    int pools, hosts, gpus, nvlink, task_ms;
    bool hold, cyclic;
};

struct simulator {
    struct troupe troupe;
    struct puppet *puppets;
    size_t count;
    int poller;
};

static volatile sig_atomic_t stopping;

static void on_signal(int number)
{
    (void)number;
    stopping = 1;
}

static json_t *uuid_of(const char *pool, int host, int gpu)
{
    return json_sprintf("GPU-%s-%d-%d", pool, host, gpu);
}

static json_t *describe_gpu(const struct options *options, const char *pool, int host, int gpu)
{
    json_t *peers = json_array();
    json_t *nvlink_peers = json_array();
    for (int other = 0; other < options->gpus; other++) {
        if (other != gpu)
            json_array_append_new(peers, uuid_of(pool, host, other));
        if (other != gpu && other / options->nvlink == gpu / options->nvlink)
            json_array_append_new(nvlink_peers, uuid_of(pool, host, other));
    }
    return json_pack("{s:s, s:o, s:o, s:o}", "name", "simulated", "uuid", uuid_of(pool, host, gpu),
                     "peers", peers, "nvlink_peers", nvlink_peers);
}

static json_t *describe(const struct options *options, const char *pool, int rank)
{
    int host = options->cyclic ? rank % options->hosts : rank / options->gpus;
    int gpu = options->cyclic ? rank / options->hosts : rank % options->gpus;
    return json_pack("{s:o, s:s, s:i, s:o, s:i, s:s, s:o}", "id", json_sprintf("%s-%d", pool, rank),
                     "pool", pool, "rank", rank, "host", json_sprintf("%s-host%d", pool, host),
                     "pid", (int)getpid(), "backend", "cuda", "gpu",
                     describe_gpu(options, pool, host, gpu));
}

static enum status join_pool(struct simulator *simulator, const struct options *options,
                             const json_t *access, struct error *err)
{
    char pool[ID_SIZE];
    id_generate(pool);
    for (int rank = 0; rank < options->hosts * options->gpus; rank++) {
        struct puppet *puppet = &simulator->puppets[simulator->count++];
        *puppet = (struct puppet){.troupe = &simulator->troupe, .fd = -1};
        TRY(puppet_join(puppet, access, describe(options, pool, rank), err));
        struct epoll_event event = {.events = EPOLLIN, .data.ptr = puppet};
        if (epoll_ctl(simulator->poller, EPOLL_CTL_ADD, puppet->fd, &event) != 0)
            return FAIL_ERRNO(err, "watch a link");
    }
    return WQ_OK;
}

static enum status join_all(struct simulator *simulator, const struct options *options,
                            struct error *err)
{
    json_error_t problem;
    json_t *access = json_load_file(options->access, 0, &problem);
    if (!access)
        return FAIL(err, WQ_INVALID, "--access needs a daemon's worker.json: %s", problem.text);
    enum status status = WQ_OK;
    for (int pool = 0; pool < options->pools && status == WQ_OK; pool++)
        status = join_pool(simulator, options, access, err);
    json_decref(access);
    return status;
}

static enum status serve(struct simulator *simulator, struct error *err)
{
    for (uint64_t tick_ns = 0; !stopping;) {
        struct epoll_event events[MAX_EVENTS];
        int count = epoll_wait(simulator->poller, events, MAX_EVENTS, TICK_MS);
        for (int i = 0; i < count; i++)
            TRY(puppet_hear(events[i].data.ptr, err));
        uint64_t now_ns = clock_steady_ns();
        if (now_ns < tick_ns)
            continue;
        tick_ns = now_ns + (uint64_t)TICK_MS * 1000000;
        for (size_t i = 0; i < simulator->count; i++)
            TRY(puppet_tick(&simulator->puppets[i], now_ns, err));
    }
    for (size_t i = 0; i < simulator->count; i++)
        puppet_end_gap(&simulator->puppets[i], clock_steady_ns());
    return WQ_OK;
}

static void report(const struct troupe *troupe)
{
    json_print(stdout, "",
               json_pack("{s:I, s:I, s:I, s:I, s:f}", "finished", (json_int_t)troupe->finished,
                         "cancelled", (json_int_t)troupe->cancelled, "beats",
                         (json_int_t)troupe->beats, "beats_missed",
                         (json_int_t)troupe->beats_missed, "longest_gap_s",
                         1e-9 * (double)troupe->longest_gap_ns));
}

static enum status simulate(const struct options *options, struct error *err)
{
    size_t count = (size_t)options->pools * (size_t)options->hosts * (size_t)options->gpus;
    unsigned files = process_prepare();
    if (count + 64 > files)
        return FAIL(err, WQ_TOO_LARGE, "%zu workers need more open files than the hard limit of %u",
                    count, files);
    signal(SIGTERM, on_signal);
    struct simulator simulator = {
        .troupe.task_ns = options->hold ? PUPPET_FOREVER : (uint64_t)options->task_ms * 1000000,
        .puppets = alloc_zeroed(count, sizeof(struct puppet)),
        .poller = epoll_create1(0)};
    enum status status = join_all(&simulator, options, err);
    if (status == WQ_OK)
        status = serve(&simulator, err);
    report(&simulator.troupe);
    for (size_t i = 0; i < simulator.count; i++)
        puppet_release(&simulator.puppets[i]);
    free(simulator.puppets);
    return status;
}

int main(int argc, char **argv)
{
    struct options options = {.access = "", .pools = 1, .hosts = 1, .gpus = 8, .nvlink = 8};
    const struct flag flags[] = {
        {"access", "FILE", "the daemon's worker.json", .text = &options.access},
        {"pools", "N", "how many pools [1]", .count = &options.pools},
        {"hosts", "N", "in each pool [1]", .count = &options.hosts},
        {"gpus", "N", "in each host, all of them peers [8]", .count = &options.gpus},
        {"nvlink", "N", "GPUs in each NVLink island [8]", .count = &options.nvlink},
        {"cyclic", NULL, "deal ranks to the hosts in turn", .on = &options.cyclic},
        {"task-ms", "N", "how long a task lasts [no time]", .count = &options.task_ms},
        {"hold", NULL, "a task lasts until it is cancelled", .on = &options.hold},
        {0},
    };
    int exit_code = 0;
    if (!flags_parse("usage: simulator --access FILE [FLAGS]\nPlays many workers to a daemon.",
                     flags, argc, argv, &exit_code))
        return exit_code;
    log_set_speaker("simulator");
    struct error err;
    if (simulate(&options, &err) == WQ_OK)
        return EXIT_SUCCESS;
    log_error("%s", err.message);
    return EXIT_FAILURE;
}

#include "server/service/status.h"

#include <math.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <time.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "server/service/attempt.h"
#include "server/service/worker.h"
#include "server/store/job_search.h"
#include "server/store/reserve.h"

struct scrape {
    struct store_call call;
    struct asker *asker;
    struct metric_gauges gauges;
};

static double disk_size_bytes(const char *folder)
{
    struct statvfs disk;
    bool is_known = statvfs(folder, &disk) == 0 && disk.f_blocks > 0;
    return is_known ? (double)disk.f_blocks * (double)disk.f_frsize : NAN;
}

static void read_process(struct metric_gauges *gauges)
{
    size_t resident_bytes = 0;
    gauges->resident_bytes =
        uv_resident_set_memory(&resident_bytes) == 0 ? (double)resident_bytes : NAN;
    gauges->cpu_s = (double)clock() / CLOCKS_PER_SEC;
}

static enum status read_gauges(struct database *database, struct store_call *call,
                               struct error *err)
{
    struct scrape *scrape = CONTAINER_OF(call, struct scrape, call);
    struct metric_gauges *gauges = &scrape->gauges;
    int64_t oldest_us = 0;
    TRY(job_table_oldest_queued(database, &oldest_us, err));
    gauges->oldest_queued_s = oldest_us ? 1e-6 * (double)(clock_wall_us() - oldest_us) : 0;
    gauges->storage_used_bytes = (double)holdings_total(database);
    gauges->storage_free_bytes = reserve_free_bytes(database);
    gauges->storage_size_bytes = disk_size_bytes(scrape->asker->service->folder);
    read_process(gauges);
    return job_search_count(database, &(struct job_filter){0}, gauges->jobs, err);
}

static char *render(struct service *service, struct metric_gauges gauges)
{
    uint64_t now_ns = clock_steady_ns();
    struct metric_worker *workers = NULL;
    for (size_t i = 0; i < service->cluster.count; i++) {
        const struct worker *worker = worker_of(service->cluster.seats[i]);
        uint64_t busy_ns = worker->seat.tasks > 0 ? now_ns - worker->busy_since_ns : 0;
        *APPEND(workers, gauges.worker_count) =
            (struct metric_worker){.source = worker->source,
                                   .backend = worker->seat.backend,
                                   .state = seat_state(&worker->seat),
                                   .gpu = json_member(worker->identity, "gpu"),
                                   .uncounted_busy_s = 1e-9 * (double)busy_ns};
    }
    gauges.workers = workers;
    gauges.started_s = 1e-6 * (double)service->started_us;
    char *text = metrics_render(&service->metrics, &gauges, 1e-9 * (double)now_ns);
    free(workers);
    return text;
}

static void counted(struct store_call *call, const struct error *failure)
{
    struct scrape *scrape = CONTAINER_OF(call, struct scrape, call);
    struct asker *asker = scrape->asker;
    asker->answer(asker, failure, failure ? NULL : render(asker->service, scrape->gauges));
    free(scrape);
}

void status_scrape(struct asker *asker)
{
    struct scrape *scrape = NEW(struct scrape);
    *scrape = (struct scrape){.call = {.run = read_gauges, .done = counted}, .asker = asker};
    attempt_store_starts(asker->service);
    store_submit(&asker->service->store, &scrape->call);
}

enum status status_check_ready(const struct service *service, struct error *err)
{
    for (size_t i = 0; i < service->cluster.count; i++)
        if (service->cluster.seats[i]->ready && !service->cluster.seats[i]->draining)
            return WQ_OK;
    return FAIL(err, WQ_UNAVAILABLE, "no worker can take jobs; those submitted now will wait");
}

char *status_describe_ops(void)
{
    return json_take_text(ops_describe());
}

char *status_describe_occupancy(const struct arch *arch, struct demand demand)
{
    json_t *answer = occupancy_to_json(arch_occupancy(arch, demand));
    json_t *sizes = json_array();
    for (demand.threads = WARP_THREADS; demand.threads <= BLOCK_MAX_THREADS;
         demand.threads += WARP_THREADS) {
        json_t *size = json_pack("{s:i}", "threads", demand.threads);
        json_object_update_new(size, occupancy_to_json(arch_occupancy(arch, demand)));
        json_array_append_new(sizes, size);
    }
    json_object_set_new(answer, "by_block_size", sizes);
    return json_take_text(answer);
}

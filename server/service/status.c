#include "server/service/status.h"

#include <stdlib.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "server/service/attempt.h"
#include "server/store/job_search.h"
#include "server/store/reserve.h"

struct scrape {
    struct store_call call;
    struct asker *asker;
    struct metric_gauges gauges;
};

static enum status read_gauges(struct database *database, struct store_call *call,
                               struct error *err)
{
    struct metric_gauges *gauges = &CONTAINER_OF(call, struct scrape, call)->gauges;
    int64_t oldest_us = 0;
    TRY(job_table_oldest_queued(database, &oldest_us, err));
    gauges->oldest_queued_s = oldest_us ? 1e-6 * (double)(clock_wall_us() - oldest_us) : 0;
    gauges->storage_used_bytes = (double)holdings_total(database);
    gauges->storage_free_bytes = reserve_free_bytes(database);
    return job_search_count(database, &(struct job_filter){0}, gauges->jobs, err);
}

static void counted(struct store_call *call, const struct error *failure)
{
    struct scrape *scrape = CONTAINER_OF(call, struct scrape, call);
    struct asker *asker = scrape->asker;
    asker->answer(asker, failure,
                  failure ? NULL : metrics_render(&asker->service->metrics, &scrape->gauges));
    free(scrape);
}

void status_scrape(struct asker *asker)
{
    struct scrape *scrape = NEW(struct scrape);
    *scrape = (struct scrape){.call = {.run = read_gauges, .done = counted},
                              .asker = asker,
                              .gauges = {.cluster = &asker->service->cluster}};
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

static json_t *describe_op(const struct op *op)
{
    json_t *inputs = json_array();
    for (const char *const *input = op->inputs; *input; input++)
        json_array_append_new(inputs, json_string(*input));
    /* The executor spreads a built-in op by its layout, and a user's kernel by its `split`. */
    return json_pack("{s:s, s:s, s:o, s:o, s:b, s:o}", "name", op->name, "summary", op->summary,
                     "inputs", inputs, "params", params_describe(op->params), "multi_gpu", true,
                     "example", json_loads(op->example, 0, NULL));
}

char *status_describe_ops(void)
{
    json_t *ops = json_array();
    for (const struct op *const *op = op_table; *op; op++)
        json_array_append_new(ops, describe_op(*op));
    return json_take_text(json_pack("{s:o}", "ops", ops));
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

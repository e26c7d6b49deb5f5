#include "server/service/drain.h"

#include <string.h>

#include "proto/clock.h"
#include "proto/json.h"
#include "proto/log.h"
#include "server/service/attempt.h"

/* The next worker of the same pool, itself included, from seat `*next` on. NULL after the last. */
static struct worker *next_in_pool(const struct worker *worker, size_t *next)
{
    const struct cluster *cluster = &worker->service->cluster;
    while (*next < cluster->count) {
        struct seat *seat = cluster->seats[(*next)++];
        if (strcmp(seat->pool, worker->seat.pool) == 0)
            return worker_of(seat);
    }
    return NULL;
}

static void drain(struct worker *worker)
{
    seat_set_draining(&worker->seat, true);
    attempt_excuse_all(worker);
}

static void retire_pool(const struct worker *worker, const char *why)
{
    log_info("pool %s is ending: %s", worker->seat.pool, why);
    size_t next = 0;
    for (struct worker *mate = NULL; (mate = next_in_pool(worker, &next));) {
        drain(mate);
        channel_send(mate->channel, json_pack("{s:s, s:s}", "type", "retire", "why", why), NULL, 0);
    }
}

void drain_hear_leaving(struct worker *worker, const json_t *leaving)
{
    worker->leaving = true;
    if (!worker->seat.draining && json_is_true(json_member(leaving, "with_pool")))
        retire_pool(worker, "a rank is leaving, and the others are bound to it by MPI");
    else
        drain(worker);
}

void drain_hear_idle(struct worker *worker, const json_t *question)
{
    if (worker->seat.draining)
        return;
    uint64_t now_ns = clock_steady_ns();
    uint64_t active_ns = 0;
    int ranks = 0;
    size_t next = 0;
    for (const struct worker *mate = NULL; (mate = next_in_pool(worker, &next));) {
        bool active = mate->seat.tasks > 0 || seat_state(&mate->seat) == SEAT_STARTING;
        active_ns = max_u64(active_ns, active ? now_ns : mate->busy_since_ns);
        ranks += !mate->seat.draining;
    }
    double idle_s = 1e-9 * (double)(now_ns - active_ns);
    if (json_member(question, "limit_s") && idle_s >= json_number_at(question, "limit_s"))
        retire_pool(worker, "the pool is idle");
    else
        channel_send(worker->channel,
                     json_pack("{s:s, s:f, s:i}", "type", "stay", "idle_s", idle_s, "ranks", ranks),
                     NULL, 0);
}

void drain_release_if_done(struct worker *worker)
{
    if (worker->leaving && worker->seat.tasks == 0)
        channel_close(worker->channel, "it has drained");
}

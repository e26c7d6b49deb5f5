#include "server/service/worker.h"

#include <stdlib.h>
#include <string.h>

#include "proto/clock.h"
#include "proto/json.h"
#include "proto/log.h"
#include "proto/names.h"
#include "server/core/holders.h"
#include "server/service/attempt.h"
#include "server/service/dispatch.h"
#include "server/service/drain.h"
#include "server/service/grant.h"
#include "server/service/strays.h"

/* A worker that dials again has given up its old link, though we may not have noticed. */
static enum status check_seat_is_free(const struct cluster *cluster, const struct seat *wanted,
                                      struct error *err)
{
    for (size_t i = 0; i < cluster->count; i++) {
        struct seat *seat = cluster->seats[i];
        if (seat->rank == wanted->rank && strcmp(seat->pool, wanted->pool) == 0) {
            channel_close(worker_of(seat)->channel, "it dialled again");
            return FAIL(err, WQ_CONFLICT, "the worker's earlier link is still being closed");
        }
    }
    return WQ_OK;
}

static enum status on_join(struct link *link, struct channel *channel, json_t *identity,
                           void **joined, struct error *err)
{
    struct service *service = CONTAINER_OF(link, struct service, link);
    int backend = names_find(backend_names, json_text_at(identity, "backend"));
    if (backend <= BACKEND_AUTO)
        return FAIL(err, WQ_INVALID, "the worker names no back end");
    struct seat seat = {.rank = (int)json_integer_at(identity, "rank"),
                        .backend = (enum backend)backend,
                        .user_code = !json_member(identity, "user_code_off"),
                        .name = hash_text(json_text_at(identity, "id")),
                        .site = site_of(identity)};
    text_copy(seat.pool, sizeof seat.pool, json_text_at(identity, "pool"));
    TRY(check_seat_is_free(&service->cluster, &seat, err));

    bool is_remote = grant_note_sight(service, identity);
    const json_t *gpu = json_member(identity, "gpu");
    struct worker *worker = NEW(struct worker);
    *worker =
        (struct worker){.seat = seat,
                        .service = service,
                        .channel = channel,
                        .busy_since_ns = clock_steady_ns(),
                        .identity = json_incref(identity),
                        .id_text = json_take_text(json_string(json_text_at(identity, "id"))),
                        .source = metrics_source(&service->metrics, json_text_at(identity, "host"),
                                                 gpu ? json_text_at(gpu, "uuid") : "cpu")};
    cluster_add(&service->cluster, &worker->seat);
    log_info("worker %s joined from %s, with the %s back end%s", json_text_at(identity, "id"),
             worker->source.host, backend_names[backend], is_remote ? " and data by HTTP" : "");
    strays_sweep_soon(service);
    *joined = worker;
    return WQ_OK;
}

static void note_memory(struct worker *worker, bool guest, int64_t bytes)
{
    if (worker->seat.backend == BACKEND_CUDA)
        metrics_change_memory(worker->source, (double)bytes - (double)worker->held_bytes[guest]);
    worker->held_bytes[guest] = bytes;
}

static void note_holdings(struct worker *worker, const json_t *holds)
{
    bool guest = json_is_true(json_member(holds, "guest"));
    const json_t *news = json_member(holds, "news");
    for (size_t i = 0; i < json_array_size(news); i++) {
        const json_t *item = json_array_get(news, i);
        seat_note_holding(&worker->seat, guest,
                          (uint64_t)json_integer_value(json_array_get(item, 0)),
                          json_integer_value(json_array_get(item, 1)) > 0);
    }
    note_memory(worker, guest, json_integer_at(holds, "bytes"));
}

static void note_child_gone(struct worker *worker, bool guest)
{
    seat_clear_holdings(&worker->seat, guest);
    note_memory(worker, guest, 0);
}

static void forget_name(const struct service *service, uint64_t name)
{
    struct holders holders = holders_of(&service->cluster.holders, name);
    for (size_t i = 0; i < holders.count; i++)
        channel_send(worker_of(holders.seats[i])->channel,
                     json_pack("{s:s, s:I}", "type", "forget", "name", (json_int_t)name), NULL, 0);
}

void workers_forget(const struct service *service, const struct data_row *row)
{
    if (!row->is_graph)
        forget_name(service, hash_text(row->id));
    for (enum graph_part part = 0; row->is_graph && part < GRAPH_PART_COUNT; part++)
        forget_name(service, plan_part_name(row->id, part));
}

static void note_status(struct worker *worker, const json_t *status)
{
    bool ready = json_is_true(json_member(status, "ready"));
    int64_t guest_pid = json_integer_at(status, "guest_pid");
    if ((worker->seat.ready && !ready) || (worker->guest_pid && !guest_pid)) {
        metrics_count_restart(worker->source);
        strays_sweep_soon(worker->service);
    }
    if (!ready)
        note_child_gone(worker, false);
    if (!guest_pid)
        note_child_gone(worker, true);
    seat_set_ready(&worker->seat, ready);
    worker->executor_pid = json_integer_at(status, "executor_pid");
    worker->guest_pid = guest_pid;
}

static void on_message(void *joined, const struct message *message)
{
    struct worker *worker = joined;
    if (message_is(message, "leaving"))
        drain_hear_leaving(worker, message->head);
    else if (message_is(message, "idle"))
        drain_hear_idle(worker, message->head);
    else if (message_is(message, "status"))
        note_status(worker, message->head);
    else if (message_is(message, "holds"))
        note_holdings(worker, message->head);
    else
        attempt_hear(worker, message);
    drain_release_if_done(worker);
    dispatch_soon(worker->service);
}

static void on_leave(void *joined, const char *reason)
{
    struct worker *worker = joined;
    struct service *service = worker->service;
    log_info("worker %s left: %s", json_text_at(worker->identity, "id"), reason);
    cluster_remove(&service->cluster, &worker->seat);
    attempt_lose_all(worker, reason);
    strays_sweep_soon(service);
    note_child_gone(worker, false);
    note_child_gone(worker, true);
    free(worker->id_text);
    json_decref(worker->identity);
    free(worker);
    dispatch_soon(service);
}

void workers_attach(struct service *service)
{
    service->link.on_join = on_join;
    service->link.on_message = on_message;
    service->link.on_leave = on_leave;
}

char *workers_describe(const struct service *service)
{
    json_t *workers = json_array();
    for (size_t i = 0; i < service->cluster.count; i++) {
        const struct worker *worker = worker_of(service->cluster.seats[i]);
        json_t *shown = json_copy(worker->identity);
        json_object_set_new(shown, "state",
                            json_string(seat_state_names[seat_state(&worker->seat)]));
        json_object_set_new(shown, "executor_pid",
                            worker->seat.ready ? json_integer(worker->executor_pid) : json_null());
        json_object_set_new(shown, "guest_pid",
                            worker->guest_pid ? json_integer(worker->guest_pid) : json_null());
        json_array_append_new(workers, shown);
    }
    return json_take_text(json_pack("{s:o}", "workers", workers));
}

#include "server/service/worker.h"

#include <stdlib.h>
#include <string.h>

#include "proto/json.h"
#include "proto/log.h"
#include "proto/names.h"
#include "server/service/dispatch.h"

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
                        .user_code = !json_member(identity, "user_code_off")};
    text_copy(seat.pool, sizeof seat.pool, json_text_at(identity, "pool"));
    TRY(check_seat_is_free(&service->cluster, &seat, err));

    const json_t *gpu = json_member(identity, "gpu");
    struct worker *worker = NEW(struct worker);
    *worker = (struct worker){
        .seat = seat,
        .service = service,
        .channel = channel,
        .identity = json_incref(identity),
        .source = {json_text_at(identity, "host"), gpu ? json_text_at(gpu, "uuid") : "cpu"}};
    cluster_add(&service->cluster, &worker->seat);
    log_info("worker %s joined from %s, with the %s back end", json_text_at(identity, "id"),
             worker->source.host, backend_names[backend]);
    *joined = worker;
    return WQ_OK;
}

static void note_status(struct worker *worker, const json_t *status)
{
    bool ready = json_is_true(json_member(status, "ready"));
    int64_t guest_pid = json_integer_at(status, "guest_pid");
    if ((worker->seat.ready && !ready) || (worker->guest_pid && !guest_pid))
        metrics_count_restart(&worker->service->metrics, worker->source);
    worker->seat.ready = ready;
    worker->executor_pid = json_integer_at(status, "executor_pid");
    worker->guest_pid = guest_pid;
}

static void on_message(void *joined, const struct message *message)
{
    struct worker *worker = joined;
    if (message_is(message, "leaving")) {
        worker->leaving = true;
        worker->seat.ready = false;
        channel_close(worker->channel, "it was told to stop");
        return;
    }
    if (message_is(message, "status"))
        note_status(worker, message->head);
    else
        dispatch_hear(worker, message);
    dispatch_jobs(worker->service);
}

static void on_leave(void *joined, const char *reason)
{
    struct worker *worker = joined;
    struct service *service = worker->service;
    log_info("worker %s left: %s", json_text_at(worker->identity, "id"), reason);
    cluster_remove(&service->cluster, &worker->seat);
    dispatch_lose(worker, reason);
    json_decref(worker->identity);
    free(worker);
    dispatch_jobs(service);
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

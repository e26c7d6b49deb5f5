#include "server/http/closing.h"

#include "server/http/request.h"
#include "server/service/barrier.h"
#include "server/service/waits.h"

enum {
    TICK_MS = 10,
    GRACE_MS = 2000,        /* For conversions and downloads. */
    LAST_REPLIES_MS = 1000, /* For what the store still had after that. */
    BARRIERS = 2            /* A submission goes to the store, and then has it synced. */
};

static void visit(struct connections *list, void (*act)(struct connection *, const struct error *))
{
    struct error why;
    error_set(&why, WQ_UNAVAILABLE, "the daemon is stopping; ask again once it is back");
    for (struct connection *next = TAILQ_FIRST(list); next;) {
        struct connection *connection = next;
        next = TAILQ_NEXT(connection, link);
        act(connection, &why);
    }
}

static void hurry(struct connection *connection, const struct error *why)
{
    struct request *request = connection->request;
    if (!request) {
        connection_turn_away(connection, why);
    } else if (connection->turn == TURN_BODY) {
        request_refuse_body(request, why);
        request_resume(request);
    } else {
        asker_hurry(&request->asker);
    }
}

/* The request stays as it is, since a thread may be using it. */
static void give_up(struct connection *connection, const struct error *why)
{
    if (connection->request && !connection->request->is_replying)
        connection_refuse(connection, status_http(why->status), why);
}

static void barrier_passed(struct store_call *call, const struct error *failure)
{
    (void)failure;
    struct closing *closing = CONTAINER_OF(call, struct closing, barrier);
    if (++closing->barriers_passed < BARRIERS)
        store_submit(&closing->http->service->store, call);
    else
        closing->deadline_ms = uv_now(closing->tick.loop) + LAST_REPLIES_MS;
}

static void tick(uv_timer_t *timer)
{
    struct closing *closing = CONTAINER_OF(timer, struct closing, tick);
    struct http *http = closing->http;
    if (http->unanswered > 0 && uv_now(timer->loop) < closing->deadline_ms)
        return;
    if (http->unanswered > 0 && closing->barriers_passed == 0) {
        lanes_close(http->service->lanes);
        closing->deadline_ms = UINT64_MAX;
        store_submit(&http->service->store, &closing->barrier);
        return;
    }
    visit(&http->claimed, give_up);
    uv_timer_stop(timer);
    uv_stop(timer->loop);
}

void closing_begin(struct closing *closing, struct http *http)
{
    uv_loop_t *loop = http->service->loop;
    *closing = (struct closing){.http = http,
                                .deadline_ms = uv_now(loop) + GRACE_MS,
                                .barrier = barrier_call(barrier_passed)};
    http->is_closing = true;
    acceptor_stop(&http->acceptor);
    visit(&http->unclaimed, hurry);
    visit(&http->claimed, hurry);
    uv_timer_init(loop, &closing->tick);
    uv_timer_start(&closing->tick, tick, 0, TICK_MS);
}

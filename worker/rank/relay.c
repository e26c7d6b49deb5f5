#include "worker/rank/relay.h"

#include <stdlib.h>

#include "proto/clock.h"
#include "proto/json.h"
#include "worker/comm/gang.h"

/* MPI has nothing to sleep on. Members in step meet within the spin; a late one costs the others a
 * tenth of a core, not all of it. */
enum { SPIN_NS = 100000, PAUSE_MS = 1 };

static void reply(struct relay *relay, const struct error *failure, const char *bytes, size_t size)
{
    json_t *head = message_head("exchanged", relay->gang.attempt);
    if (failure)
        json_object_set_new(head, "error", error_to_json(failure));
    relay_abandon(relay);
    child_send(relay->child, head, bytes, size);
}

static void poll_exchange(uv_timer_t *timer)
{
    struct relay *relay = timer->data;
    char *bytes = NULL;
    size_t size = 0;
    struct error err;
    for (uint64_t until_ns = clock_steady_ns() + SPIN_NS; !bytes && clock_steady_ns() < until_ns;) {
        if (exchange_poll(relay->exchange, &bytes, &size, &err) != WQ_OK) {
            reply(relay, &err, NULL, 0);
            return;
        }
    }
    if (bytes)
        reply(relay, NULL, bytes, size);
    free(bytes);
}

void relay_init(struct relay *relay, struct child *child, int pool_size)
{
    relay->child = child;
    relay->exchange = exchange_new(pool_size);
    uv_timer_init(child->loop, &relay->timer);
    relay->timer.data = relay;
}

static enum status start_exchange(struct relay *relay, const struct message *task,
                                  const struct message *request, struct error *err)
{
    TRY(gang_from_task(task, &relay->gang, err));
    const json_t *list = json_member(request->head, "sizes");
    size_t sizes[GANG_MAX_MEMBERS];
    size_t left = request->blob_bytes;
    for (int m = 0; m < relay->gang.members; left -= sizes[m++]) {
        sizes[m] = (size_t)json_integer_value(json_array_get(list, (size_t)m));
        if (sizes[m] > left || sizes[m] > EXCHANGE_MAX_BYTES)
            return FAIL(err, WQ_INTERNAL, "the letter for member %d is cut off", m);
    }
    return exchange_start(relay->exchange, &relay->gang, request->blob, sizes, err);
}

void relay_start(struct relay *relay, const struct message *task, const struct message *request)
{
    struct error err;
    if (start_exchange(relay, task, request, &err) == WQ_OK)
        uv_timer_start(&relay->timer, poll_exchange, 0, PAUSE_MS);
    else
        reply(relay, &err, NULL, 0);
}

void relay_abandon(struct relay *relay)
{
    uv_timer_stop(&relay->timer);
}

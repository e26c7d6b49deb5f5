#include "worker/rank/uplink.h"

#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/log.h"
#include "worker/rank/sight.h"

enum { FIRST_PAUSE_MS = 20, LONGEST_PAUSE_MS = 1000 };

static void dial(uv_timer_t *timer);

static void dial_later(struct uplink *uplink, const char *reason)
{
    if (uplink->parting)
        return;
    if (strcmp(reason, uplink->last_complaint) != 0)
        log_warning("no link to the daemon: %s; will keep trying", reason);
    text_copy(uplink->last_complaint, sizeof uplink->last_complaint, reason);
    uplink->pause_ms = min_u64(max_u64(2 * uplink->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    uv_timer_start(&uplink->redial, dial, uplink->pause_ms, 0);
}

static void on_close(void *owner, const char *reason)
{
    struct uplink *uplink = owner;
    bool was_up = uplink->up;
    uplink->channel = NULL;
    uplink->up = false;
    dial_later(uplink, reason);
    if (was_up)
        uplink->on_down(uplink);
}

static void on_message(void *owner, const struct message *message)
{
    struct uplink *uplink = owner;
    if (uplink->up) {
        uplink->on_message(uplink, message);
    } else if (message_is(message, "welcome")) {
        log_info("connected to the daemon at %s port %d", json_text_at(uplink->access, "host"),
                 (int)json_integer_at(uplink->access, "port"));
        uplink->up = true;
        uplink->pause_ms = 0;
        uplink->last_complaint[0] = '\0';
        uplink->on_up(uplink);
    } else {
        channel_close(uplink->channel, json_text_at(message->head, "reason"));
    }
}

static void on_connect(uv_connect_t *request, int result)
{
    struct uplink *uplink = request->data;
    if (result < 0) {
        channel_close(uplink->channel, uv_strerror(result));
        return;
    }
    channel_start(uplink->channel);
    sight_describe(uplink->options, uplink->access, uplink->identity);
    channel_send(uplink->channel,
                 json_pack("{s:s, s:i, s:s, s:O}", "type", "hello", "protocol", PROTOCOL_VERSION,
                           "key", json_text_at(uplink->access, "key"), "worker", uplink->identity),
                 NULL, 0);
}

static enum status connect_to_daemon(struct uplink *uplink, struct error *err)
{
    static const struct channel_events events = {.on_message = on_message, .on_close = on_close};
    json_error_t problem;
    json_decref(uplink->access);
    uplink->access = json_load_file(uplink->access_path, 0, &problem);
    if (!uplink->access)
        return FAIL(err, WQ_UNAVAILABLE, "cannot read %s: %s", uplink->access_path, problem.text);

    const char *host = json_text_at(uplink->access, "host");
    char port[16];
    snprintf(port, sizeof port, "%d", (int)json_integer_at(uplink->access, "port"));
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *address = NULL;
    int result = getaddrinfo(host, port, &hints, &address);
    if (result != 0)
        return FAIL(err, WQ_UNAVAILABLE, "cannot find the host '%s': %s", host,
                    gai_strerror(result));

    /* The daemon may listen on only one of its host's addresses, so each gets a turn. */
    const struct addrinfo *chosen = address;
    for (unsigned skip = uplink->dials++; skip > 0 && chosen->ai_next; skip--)
        chosen = chosen->ai_next;
    if (!chosen->ai_next)
        uplink->dials = 0;
    uplink->channel = channel_new(uplink->loop, CHANNEL_TCP, &events, uplink);
    result = uv_tcp_connect(&uplink->connecting, (uv_tcp_t *)channel_stream(uplink->channel),
                            chosen->ai_addr, on_connect);
    freeaddrinfo(address);
    if (result < 0)
        channel_close(uplink->channel, uv_strerror(result));
    return WQ_OK;
}

static void dial(uv_timer_t *timer)
{
    struct uplink *uplink = timer->data;
    struct error err;
    if (!uplink->parting && connect_to_daemon(uplink, &err) != WQ_OK)
        dial_later(uplink, err.message);
}

static void beat(uv_timer_t *timer)
{
    struct uplink *uplink = timer->data;
    if (uplink->channel)
        channel_beat(uplink->channel);
}

void uplink_start(struct uplink *uplink)
{
    uv_timer_init(uplink->loop, &uplink->redial);
    uv_timer_init(uplink->loop, &uplink->heartbeat);
    uplink->redial.data = uplink->heartbeat.data = uplink->connecting.data = uplink;
    uv_timer_start(&uplink->heartbeat, beat, HEARTBEAT_MS, HEARTBEAT_MS);
    dial(&uplink->redial);
}

void uplink_part(struct uplink *uplink, bool with_pool)
{
    uplink->parting = true;
    if (uplink->up)
        channel_send(uplink->channel,
                     json_pack("{s:s, s:b}", "type", "leaving", "with_pool", with_pool), NULL, 0);
    else
        uplink_hang_up(uplink);
}

void uplink_hang_up(struct uplink *uplink)
{
    if (uplink->channel)
        channel_close(uplink->channel, "leaving");
}

void uplink_send(struct uplink *uplink, json_t *head, const void *blob, size_t blob_bytes)
{
    if (uplink->up)
        channel_send(uplink->channel, head, blob, blob_bytes);
    else
        json_decref(head);
}

void uplink_forward(struct uplink *uplink, const struct message *message)
{
    if (uplink->up)
        channel_forward(uplink->channel, message);
}

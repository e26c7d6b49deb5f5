#include "server/link/link.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/log.h"

#define REFUSAL_REPEAT_MS 60000

struct peer {
    LIST_ENTRY(peer) among;
    struct link *link;
    struct channel *channel;
    void *worker; /* NULL if it is being turned away. */
};

static enum status admit(struct peer *peer, const struct message *hello, struct error *err)
{
    struct link *link = peer->link;
    int64_t protocol = json_integer_at(hello->head, "protocol");
    if (!message_is(hello, "hello") || !secret_matches(link->key, json_text_at(hello->head, "key")))
        return FAIL(err, WQ_UNAUTHORIZED,
                    "the worker's key is wrong; it needs this daemon's worker.json");
    if (protocol != PROTOCOL_VERSION)
        return FAIL(err, WQ_CONFLICT,
                    "the worker speaks protocol %" PRId64
                    " and the daemon %d; run the same release of both",
                    protocol, PROTOCOL_VERSION);
    return link->on_join(link, peer->channel, json_member(hello->head, "worker"), &peer->worker,
                         err);
}

/* Every rank of a pool that is turned away dials again each second. */
static void log_refusal(struct link *link, const char *reason)
{
    uint64_t now_ms = uv_now(link->heartbeat.loop);
    if (hash_text(reason) == link->refusal && now_ms - link->refusal_ms < REFUSAL_REPEAT_MS)
        return;
    link->refusal = hash_text(reason);
    link->refusal_ms = now_ms;
    log_warning("turned a worker away: %s", reason);
}

static void greet(struct peer *peer, const struct message *hello)
{
    struct error err;
    if (admit(peer, hello, &err) == WQ_OK) {
        channel_send(peer->channel, message_head("welcome", NULL), NULL, 0);
        return;
    }
    log_refusal(peer->link, err.message);
    channel_send(
        peer->channel,
        json_pack("{s:s, s:o}", "type", "refused", "reason", json_lossy_string(err.message)), NULL,
        0);
    channel_close(peer->channel, err.message);
}

static void on_message(void *owner, const struct message *message)
{
    struct peer *peer = owner;
    peer->link->on_message(peer->worker, message);
}

static void on_close(void *owner, const char *reason)
{
    struct peer *peer = owner;
    LIST_REMOVE(peer, among);
    if (peer->worker)
        peer->link->on_leave(peer->worker, reason);
    free(peer);
}

static bool read_hello(int fd, char body[LINK_HELLO_MAX_BYTES], struct message *hello)
{
    struct message_prefix prefix;
    if (read(fd, &prefix, sizeof prefix) != sizeof prefix)
        return false;
    size_t size = (size_t)prefix.head_bytes + prefix.blob_bytes;
    struct error err;
    return size <= LINK_HELLO_MAX_BYTES && read(fd, body, size) == (ssize_t)size &&
           message_decode(prefix, body, hello, &err) == WQ_OK;
}

static struct peer *peer_new(struct link *link, int fd)
{
    static const struct channel_events events = {.on_message = on_message, .on_close = on_close};
    struct peer *peer = NEW(struct peer);
    *peer = (struct peer){.link = link,
                          .channel = channel_new(link->heartbeat.loop, CHANNEL_TCP, &events, peer)};
    LIST_INSERT_HEAD(&link->peers, peer, among);
    if (uv_tcp_open((uv_tcp_t *)channel_stream(peer->channel), fd) != 0)
        close(fd); /* Then the start fails too. */
    channel_start(peer->channel);
    return peer;
}

void link_admit(struct link *link, int fd)
{
    char body[LINK_HELLO_MAX_BYTES];
    struct message hello = {0};
    if (read_hello(fd, body, &hello))
        greet(peer_new(link, fd), &hello);
    else
        close(fd);
    message_release(&hello);
}

static void beat(uv_timer_t *timer)
{
    const struct link *link = timer->data;
    for (struct peer *peer = LIST_FIRST(&link->peers); peer; peer = LIST_NEXT(peer, among))
        channel_beat(peer->channel);
}

void link_start(struct link *link, uv_loop_t *loop)
{
    uv_timer_init(loop, &link->heartbeat);
    link->heartbeat.data = link;
    uv_timer_start(&link->heartbeat, beat, HEARTBEAT_MS, HEARTBEAT_MS);
}

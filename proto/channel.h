/* Messages over a socket on a libuv loop. A channel frees itself after `on_close`, which is called
 * exactly once and never from inside another channel call. A message of more than MESSAGE_MAX_BYTES
 * closes it. */
#ifndef WARPQ_PROTO_CHANNEL_H
#define WARPQ_PROTO_CHANNEL_H

#include <uv.h>

#include "proto/message.h"

struct channel;

struct channel_events {
    /* The message is only lent; see `message_copy`. */
    void (*on_message)(void *owner, const struct message *message);
    void (*on_close)(void *owner, const char *reason);
};

enum channel_kind { CHANNEL_TCP, CHANNEL_PIPE };

/* Connect, accept or open its stream, then start it. */
struct channel *channel_new(uv_loop_t *loop, enum channel_kind kind,
                            const struct channel_events *events, void *owner);
uv_stream_t *channel_stream(struct channel *channel);
void channel_start(struct channel *channel);

/* Takes over `head`. Does nothing once the channel is closing. */
void channel_send(struct channel *channel, json_t *head, const void *blob, size_t blob_bytes);

/* Sends a message that another channel has lent, without the cost of writing its head again. */
void channel_forward(struct channel *channel, const struct message *message);

/* Call every HEARTBEAT_MS. Sends a beat, or closes a channel that has been silent too long.
 * The beats that arrive are not passed on. */
void channel_beat(struct channel *channel);

/* For a peer that beats but expects none back: call every HEARTBEAT_MS. Returns how many calls have
 * come since its last byte, this one included. */
int channel_count_silence(struct channel *channel);

/* No further message is delivered. Harmless when repeated. */
void channel_close(struct channel *channel, const char *reason);

#endif

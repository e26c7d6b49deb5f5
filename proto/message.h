/* The frames that pass between the daemon, a rank and its executor: two little-endian 32-bit
 * lengths, a JSON object with a "type", then raw bytes. docs/architecture.md lists the types. */
#ifndef WARPQ_PROTO_MESSAGE_H
#define WARPQ_PROTO_MESSAGE_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "proto/error.h"

#define PROTOCOL_VERSION 5

/* Each end of a link speaks at least this often, and gives the other up after this many beats of
 * silence. Counting beats, not seconds, means that our own stall never condemns the peer. */
#define HEARTBEAT_MS 1000
#define HEARTBEATS_MISSED_LIMIT 8

#define MESSAGE_MAX_BYTES (128 << 20)

struct message_prefix {
    uint32_t head_bytes;
    uint32_t blob_bytes;
};

struct message {
    json_t *head;
    const char *blob;
    size_t blob_bytes;
    void *storage; /* Set if the message owns its blob. */

    const char *frame; /* Only of one that a channel lends: all its bytes, as they came. */
    size_t frame_bytes;
};

bool message_is(const struct message *message, const char *type);
const char *message_attempt(const struct message *message);

/* A head that holds only a type and the attempt that it is about. */
json_t *message_head(const char *type, const char *attempt);

/* The `done` head of an attempt that failed. */
json_t *message_failure(const char *attempt, const struct error *err);

/* A whole frame, which the caller frees. Takes over `head`. */
char *message_encode(json_t *head, const void *blob, size_t blob_bytes, size_t *size);

/* `body` is what follows the prefix; the blob points into it. */
enum status message_decode(struct message_prefix prefix, const char *body, struct message *message,
                           struct error *err);

/* A message that outlives the buffer it came in. */
struct message message_copy(const struct message *message);
void message_release(struct message *message);

/* On a blocking socket. A peer that has gone is WQ_WORKER_LOST. Sending takes over `head`. */
enum status message_send(int fd, json_t *head, const void *blob, size_t blob_bytes,
                         struct error *err);
enum status message_send_frames(int fd, char *frames, size_t size, struct error *err);
enum status message_receive(int fd, struct message *message, struct error *err);

#endif

#include "proto/channel.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

#define READ_BYTES KIB(64)

struct channel {
    union {
        uv_handle_t handle;
        uv_stream_t stream;
        uv_tcp_t tcp;
        uv_pipe_t pipe;
    } socket;
    const struct channel_events *events;
    void *owner;
    char *buffer;
    size_t used, capacity;
    int writes;         /* That have not called back. */
    struct text outbox; /* Open while frames wait for those. */
    int beats_missed;
    bool started, closing;
    char reason[256];
};

struct channel *channel_new(uv_loop_t *loop, enum channel_kind kind,
                            const struct channel_events *events, void *owner)
{
    struct channel *channel = NEW(struct channel);
    if (kind == CHANNEL_TCP) {
        uv_tcp_init(loop, &channel->socket.tcp);
        uv_tcp_nodelay(&channel->socket.tcp, 1);
    } else {
        uv_pipe_init(loop, &channel->socket.pipe, 0);
    }
    channel->socket.handle.data = channel;
    channel->events = events;
    channel->owner = owner;
    return channel;
}

uv_stream_t *channel_stream(struct channel *channel)
{
    return &channel->socket.stream;
}

static void on_closed(uv_handle_t *handle)
{
    struct channel *channel = handle->data;
    channel->events->on_close(channel->owner, channel->reason);
    free(channel->buffer);
    free(channel);
}

static void write_outbox(struct channel *channel);

void channel_close(struct channel *channel, const char *reason)
{
    if (channel->closing)
        return;
    channel->closing = true;
    text_copy(channel->reason, sizeof channel->reason, reason);
    write_outbox(channel);
    uv_close(&channel->socket.handle, on_closed);
}

static void on_alloc(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct channel *channel = handle->data;
    if (channel->used == channel->capacity) {
        size_t capacity = max_u64(2 * channel->capacity, READ_BYTES);
        char *larger = realloc(channel->buffer, capacity);
        if (larger) { /* Else the buffer stays empty, and libuv reports UV_ENOBUFS. */
            channel->buffer = larger;
            channel->capacity = capacity;
        }
    }
    *buffer =
        uv_buf_init(channel->buffer + channel->used, (unsigned)(channel->capacity - channel->used));
}

/* Returns the bytes that the message took, or 0 if there is no whole message at `at`. */
static size_t deliver_one(struct channel *channel, size_t at)
{
    struct message_prefix prefix;
    if (channel->closing || channel->used - at < sizeof prefix)
        return 0;
    memcpy(&prefix, channel->buffer + at, sizeof prefix);
    size_t size = (size_t)prefix.head_bytes + prefix.blob_bytes;
    if (size > MESSAGE_MAX_BYTES) {
        channel_close(channel, "the peer does not speak warpq's worker protocol");
        return 0;
    }
    if (channel->used - at - sizeof prefix < size)
        return 0;

    struct message message = {.frame = channel->buffer + at, .frame_bytes = sizeof prefix + size};
    struct error err;
    if (message_decode(prefix, channel->buffer + at + sizeof prefix, &message, &err) != WQ_OK)
        channel_close(channel, err.message);
    else if (!message_is(&message, "beat"))
        channel->events->on_message(channel->owner, &message);
    message_release(&message);
    return sizeof prefix + size;
}

static void on_read(uv_stream_t *stream, ssize_t got, const uv_buf_t *buffer)
{
    (void)buffer;
    struct channel *channel = stream->data;
    if (got < 0)
        channel_close(channel, got == UV_EOF ? "the connection closed" : uv_strerror((int)got));
    if (got <= 0)
        return;
    channel->beats_missed = 0;
    channel->used += (size_t)got;
    size_t at = 0;
    for (size_t taken = 0; (taken = deliver_one(channel, at)) > 0;)
        at += taken;
    if (at == 0)
        return;
    channel->used -= at;
    memmove(channel->buffer, channel->buffer + at, channel->used);
    if (channel->used == 0 && channel->capacity > READ_BYTES) {
        free(channel->buffer);
        channel->buffer = NULL;
        channel->capacity = 0;
    }
}

void channel_start(struct channel *channel)
{
    int result = uv_read_start(&channel->socket.stream, on_alloc, on_read);
    channel->started = result == 0;
    if (result < 0)
        channel_close(channel, uv_strerror(result));
}

static void on_written(uv_write_t *write, int result)
{
    /* A failed write is no reason to stop reading: what the peer last said is still to come, and
     * then the end of the stream. */
    (void)result;
    struct channel *channel = write->handle->data;
    free(write->data);
    free(write);
    channel->writes--;
    write_outbox(channel);
}

/* Takes over `frames`. */
static void write_frames(struct channel *channel, char *frames, size_t size)
{
    uv_write_t *write = NEW(uv_write_t);
    write->data = frames;
    uv_buf_t buffer = uv_buf_init(frames, (unsigned)size);
    int result = uv_write(write, &channel->socket.stream, &buffer, 1, on_written);
    channel->writes += result == 0;
    if (result < 0) {
        free(frames);
        free(write);
        channel_close(channel, uv_strerror(result));
    }
}

static void write_outbox(struct channel *channel)
{
    if (!channel->outbox.file)
        return;
    char *frames = text_take(&channel->outbox);
    channel->outbox.file = NULL;
    write_frames(channel, frames, channel->outbox.length);
}

/* Takes over `frame`. One goes at once. Those that follow it in the same turn of the loop share a
 * write, which is most of a small message's cost. */
static void send_frame(struct channel *channel, char *frame, size_t size)
{
    if (channel->closing || !channel->started) {
        free(frame);
    } else if (channel->writes == 0 || size > READ_BYTES) {
        write_outbox(channel);
        write_frames(channel, frame, size);
    } else {
        fwrite(frame, 1, size,
               channel->outbox.file ? channel->outbox.file : text_open(&channel->outbox));
        free(frame);
    }
}

void channel_send(struct channel *channel, json_t *head, const void *blob, size_t blob_bytes)
{
    size_t size = 0;
    char *frame = message_encode(head, blob, blob_bytes, &size);
    send_frame(channel, frame, size);
}

void channel_forward(struct channel *channel, const struct message *message)
{
    send_frame(channel, alloc_copy(message->frame, message->frame_bytes), message->frame_bytes);
}

int channel_count_silence(struct channel *channel)
{
    return ++channel->beats_missed;
}

void channel_beat(struct channel *channel)
{
    if (channel_count_silence(channel) > HEARTBEATS_MISSED_LIMIT)
        channel_close(channel, "its heartbeat stopped");
    else
        channel_send(channel, message_head("beat", NULL), NULL, 0);
}

#include "proto/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "proto/base.h"
#include "proto/json.h"

bool message_is(const struct message *message, const char *type)
{
    return strcmp(json_text_at(message->head, "type"), type) == 0;
}

const char *message_attempt(const struct message *message)
{
    return json_text_at(message->head, "attempt");
}

json_t *message_head(const char *type, const char *attempt)
{
    return json_pack("{s:s, s:s*}", "type", type, "attempt", attempt);
}

json_t *message_failure(const char *attempt, const struct error *err)
{
    json_t *head = message_head("done", attempt);
    json_object_set_new(head, "error", error_to_json(err));
    return head;
}

char *message_encode(json_t *head, const void *blob, size_t blob_bytes, size_t *size)
{
    char *text = json_take_text(head);
    struct message_prefix prefix = {(uint32_t)strlen(text), (uint32_t)blob_bytes};
    *size = sizeof prefix + prefix.head_bytes + blob_bytes;
    char *frame = alloc_zeroed(1, *size);
    memcpy(frame, &prefix, sizeof prefix);
    memcpy(frame + sizeof prefix, text, prefix.head_bytes);
    if (blob_bytes)
        memcpy(frame + sizeof prefix + prefix.head_bytes, blob, blob_bytes);
    free(text);
    return frame;
}

enum status message_decode(struct message_prefix prefix, const char *body, struct message *message,
                           struct error *err)
{
    json_error_t problem;
    message->head = json_loadb(body, prefix.head_bytes, 0, &problem);
    message->blob = body + prefix.head_bytes;
    message->blob_bytes = prefix.blob_bytes;
    return message->head ? WQ_OK
                         : FAIL(err, WQ_MALFORMED, "a message is not JSON: %s", problem.text);
}

struct message message_copy(const struct message *message)
{
    char *blob = alloc_copy(message->blob, message->blob_bytes);
    return (struct message){json_incref(message->head), blob, message->blob_bytes, .storage = blob};
}

void message_release(struct message *message)
{
    json_decref(message->head);
    free(message->storage);
    *message = (struct message){0};
}

static enum status transfer_all(int fd, char *bytes, size_t size, bool sending, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t moved = sending ? send(fd, bytes + done, size - done, MSG_NOSIGNAL)
                                : recv(fd, bytes + done, size - done, 0);
        if (moved > 0)
            done += (size_t)moved;
        else if (moved == 0 || errno != EINTR)
            return FAIL(err, WQ_WORKER_LOST, "the link between the rank and its executor closed");
    }
    return WQ_OK;
}

enum status message_send_frames(int fd, char *frames, size_t size, struct error *err)
{
    return transfer_all(fd, frames, size, true, err);
}

enum status message_send(int fd, json_t *head, const void *blob, size_t blob_bytes,
                         struct error *err)
{
    size_t size = 0;
    char *frame = message_encode(head, blob, blob_bytes, &size);
    enum status status = message_send_frames(fd, frame, size, err);
    free(frame);
    return status;
}

enum status message_receive(int fd, struct message *message, struct error *err)
{
    struct message_prefix prefix = {0};
    *message = (struct message){0};
    TRY(transfer_all(fd, (char *)&prefix, sizeof prefix, false, err));
    size_t size = (size_t)prefix.head_bytes + prefix.blob_bytes;
    if (size > MESSAGE_MAX_BYTES)
        return FAIL(err, WQ_MALFORMED, "a message has %zu bytes; the limit is %d", size,
                    MESSAGE_MAX_BYTES);
    message->storage = alloc_zeroed(1, size);
    enum status status = transfer_all(fd, message->storage, size, false, err);
    if (status == WQ_OK)
        status = message_decode(prefix, message->storage, message, err);
    if (status != WQ_OK)
        message_release(message);
    return status;
}

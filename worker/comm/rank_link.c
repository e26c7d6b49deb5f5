#include "worker/comm/rank_link.h"

#include <poll.h>
#include <string.h>

#include "proto/linger.h"
#include "worker/options.h"

enum status rank_link_send(json_t *head, const void *blob, size_t blob_bytes, struct error *err)
{
    return message_send(EXECUTOR_FD, head, blob, blob_bytes, err);
}

enum status rank_link_receive(struct message *message, struct error *err)
{
    return message_receive(EXECUTOR_FD, message, err);
}

bool rank_link_stays_quiet(int milliseconds)
{
    struct pollfd link = {.fd = EXECUTOR_FD, .events = POLLIN};
    uint64_t deadline_ns = linger_deadline();
    while (poll(&link, 1, 0) == 0 && linger_on(deadline_ns)) {
    }
    return poll(&link, 1, milliseconds) == 0;
}

enum status rank_link_await(const char *attempt, struct message *message, struct error *err)
{
    for (;;) {
        TRY(rank_link_receive(message, err));
        bool ours = strcmp(message_attempt(message), attempt) == 0;
        if (ours && !message_is(message, "cancel"))
            return WQ_OK;
        message_release(message);
        if (ours)
            return FAIL(err, WQ_CANCELLED, "the task was called off");
    }
}

#include "worker/rank/guest.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/log.h"

static enum status start(struct guest *guest, struct error *err)
{
    TRY(child_start(&guest->child, err));
    guest->state = GUEST_STARTING;
    guest->refusal.status = WQ_OK;
    child_send(&guest->child, json_incref(guest->start_order), NULL, 0);
    return WQ_OK;
}

static void on_message(struct child *child, const struct message *message)
{
    struct guest *guest = CONTAINER_OF(child, struct guest, child);
    const json_t *error = json_member(message->head, "error");
    if (!message_is(message, "started")) {
        guest->on_message(guest, message);
    } else if (error) {
        bool no_room = status_from_code(json_text_at(error, "code")) == WQ_OUT_OF_MEMORY;
        error_set(&guest->refusal, no_room ? WQ_OUT_OF_MEMORY : WQ_INTERNAL,
                  "users' code needs a second context on the GPU, and the worker %s",
                  json_text_at(error, "message"));
    } else if (guest->state == GUEST_STARTING) {
        guest->state = GUEST_READY;
        guest->on_ready(guest);
    }
}

static void on_end(struct child *child, const char *how)
{
    struct guest *guest = CONTAINER_OF(child, struct guest, child);
    bool had_started = guest->state != GUEST_STARTING;
    if (guest->state != GUEST_ENDING && !guest->dismissed)
        log_info("the guest ended with %s", how);
    guest->state = GUEST_ABSENT;
    free(guest->owner);
    guest->owner = NULL;
    struct error failure = guest->refusal;
    if (failure.status == WQ_OK)
        error_set(&failure, WQ_WORKER_LOST, "the guest executor ended with %s", how);
    guest->on_end(guest, &failure, had_started);
    /* If this fails, so will the next claim, which has somebody to tell. */
    if (had_started && guest->state == GUEST_ABSENT && !guest->dismissed)
        start(guest, &failure);
}

void guest_init(struct guest *guest, uv_loop_t *loop, const struct worker_options *options)
{
    guest->child = (struct child){.loop = loop,
                                  .options = options,
                                  .role = "guest",
                                  .on_message = on_message,
                                  .on_end = on_end};
    child_init(&guest->child);
}

enum status guest_claim(struct guest *guest, const char *owner, bool *ready, struct error *err)
{
    if (guest->state == GUEST_READY && guest->owner && strcmp(guest->owner, owner) != 0)
        guest_replace(guest);
    *ready = guest->state == GUEST_READY && guest->child.channel;
    if (*ready && !guest->owner)
        guest->owner = text_duplicate(owner);
    return guest->state == GUEST_ABSENT ? start(guest, err) : WQ_OK;
}

void guest_replace(struct guest *guest)
{
    if (guest->state == GUEST_ABSENT)
        return;
    guest->state = GUEST_ENDING;
    child_kill(&guest->child);
}

void guest_dismiss(struct guest *guest)
{
    guest->dismissed = true;
    child_send(&guest->child, message_head("quit", NULL), NULL, 0);
}

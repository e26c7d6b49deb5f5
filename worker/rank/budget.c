#include "worker/rank/budget.h"

#include "proto/json.h"

static struct holder *own(struct budget *budget, const struct child *child)
{
    return &budget->holders[budget->holders[1].child == child];
}

static struct holder *other(struct budget *budget, const struct child *child)
{
    return &budget->holders[budget->holders[1].child != child];
}

int64_t budget_held_by_other(struct budget *budget, const struct child *child)
{
    return other(budget, child)->bytes;
}

static void give_room(struct holder *holder)
{
    if (holder->room)
        child_send(holder->child, holder->room, NULL, 0);
    holder->room = NULL;
}

void budget_ease(struct budget *budget, const struct child *child)
{
    if (other(budget, child)->bytes > 0)
        child_send(other(budget, child)->child,
                   json_pack("{s:s, s:b}", "type", "release", "if_crowded", true), NULL, 0);
}

static void make_room(struct budget *budget, const struct child *child)
{
    if (other(budget, child)->bytes > 0)
        child_send(other(budget, child)->child, message_head("release", NULL), NULL, 0);
    else
        give_room(own(budget, child));
}

void budget_release(struct budget *budget, const struct child *child)
{
    own(budget, child)->bytes = 0;
    give_room(other(budget, child));
}

bool budget_hear(struct budget *budget, const struct child *child, const struct message *message)
{
    struct holder *holder = own(budget, child);
    if (message_is(message, "holds"))
        holder->bytes = json_integer_at(message->head, "bytes");
    if (message_is(message, "released")) {
        budget_release(budget, child);
        return true;
    }
    if (!message_is(message, "crowded"))
        return false;
    json_decref(holder->room);
    holder->room = message_head("room", message_attempt(message));
    make_room(budget, child);
    return true;
}

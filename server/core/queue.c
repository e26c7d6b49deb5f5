#include "server/core/queue.h"

#include <stdlib.h>

#include "proto/base.h"

bool ticket_goes_before(const struct ticket *a, const struct ticket *b)
{
    return urgency_exceeds(ticket_urgency(a), ticket_urgency(b));
}

static size_t line_for(const struct ticket *ticket)
{
    size_t workers = (size_t)(ticket->gpus - 1) * BACKEND_COUNT + ticket->backend;
    size_t shuns = (size_t)(ticket->shunned[0] != 0) + (ticket->shunned[1] != 0);
    return 3 * (2 * workers + ticket->user_code) + shuns;
}

static void put(struct line *line, size_t slot, struct ticket *ticket)
{
    line->heap[slot] = ticket;
    ticket->slot = slot;
}

/* Moves `ticket` up or down from the vacant `slot` to where it belongs. */
static void settle(struct line *line, size_t slot, struct ticket *ticket)
{
    for (; slot > 0 && ticket_goes_before(ticket, line->heap[(slot - 1) / 2]);
         slot = (slot - 1) / 2)
        put(line, slot, line->heap[(slot - 1) / 2]);
    for (size_t child = 2 * slot + 1; child < line->count; child = 2 * slot + 1) {
        child +=
            child + 1 < line->count && ticket_goes_before(line->heap[child + 1], line->heap[child]);
        if (!ticket_goes_before(line->heap[child], ticket))
            break;
        put(line, slot, line->heap[child]);
        slot = child;
    }
    put(line, slot, ticket);
}

void queue_push(struct queue *queue, struct ticket *ticket)
{
    ticket->line = line_for(ticket);
    ticket->waits = false;
    struct line *line = &queue->lines[ticket->line];
    bits_put(queue->occupied, ticket->line, true);
    line->heap = alloc_grow(line->heap, line->count++, sizeof(struct ticket *));
    settle(line, line->count - 1, ticket);
}

void queue_remove(struct queue *queue, struct ticket *ticket)
{
    struct line *line = &queue->lines[ticket->line];
    struct ticket *last = line->heap[--line->count];
    if (last != ticket)
        settle(line, ticket->slot, last);
    if (line->count == 0) {
        free(line->heap);
        line->heap = NULL;
        bits_put(queue->occupied, ticket->line, false);
    }
}

size_t queue_heads(const struct queue *queue, struct ticket *heads[QUEUE_MAX_LINES])
{
    size_t count = 0;
    BITS_FOR_EACH(i, queue->occupied, 0, QUEUE_MAX_LINES)
    {
        struct ticket *head = queue->lines[i].heap[0];
        size_t at = count++;
        for (; at > 0 && ticket_goes_before(head, heads[at - 1]); at--)
            heads[at] = heads[at - 1];
        heads[at] = head;
    }
    return count;
}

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

static void put(struct strand *strand, size_t slot, struct ticket *ticket)
{
    strand->heap[slot] = ticket;
    ticket->slot = slot;
}

/* Moves `ticket` up or down from the vacant `slot` to where it belongs. */
static void settle(struct strand *strand, size_t slot, struct ticket *ticket)
{
    struct ticket *const *heap = strand->heap;
    for (; slot > 0 && ticket_goes_before(ticket, heap[(slot - 1) / 2]); slot = (slot - 1) / 2)
        put(strand, slot, heap[(slot - 1) / 2]);
    for (size_t child = 2 * slot + 1; child < strand->count; child = 2 * slot + 1) {
        child += child + 1 < strand->count && ticket_goes_before(heap[child + 1], heap[child]);
        if (!ticket_goes_before(heap[child], ticket))
            break;
        put(strand, slot, heap[child]);
        slot = child;
    }
    put(strand, slot, ticket);
}

/* Its index, or the line's count. */
static size_t find_strand(const struct line *line, const struct share *share)
{
    size_t at = 0;
    while (at < line->count && line->strands[at].share != share)
        at++;
    return at;
}

static void note_arrival(struct queue *queue, const struct ticket *ticket)
{
    struct share *share = ticket->share;
    share->queued_user_code += ticket->user_code;
    if (share->senior && ticket_goes_before(ticket, share->senior))
        share->senior = NULL;
    if (ticket->priority > share->lined_priority && share_lined_up(share) > 0) {
        share->lined_priority = ticket->priority;
        queue->outranks_lined_up = true;
    }
}

void queue_push(struct queue *queue, struct ticket *ticket)
{
    ticket->line = line_for(ticket);
    ticket->waits = false;
    struct line *line = &queue->lines[ticket->line];
    bits_put(queue->occupied, ticket->line, true);
    queue->end = max_u64(queue->end, ticket->line + 1);
    size_t at = find_strand(line, ticket->share);
    if (at == line->count)
        APPEND(line->strands, line->count)->share = ticket->share;
    struct strand *strand = &line->strands[at];
    strand->heap = alloc_grow(strand->heap, strand->count++, sizeof(struct ticket *));
    settle(strand, strand->count - 1, ticket);
    note_arrival(queue, ticket);
}

void queue_remove(struct queue *queue, struct ticket *ticket)
{
    struct share *share = ticket->share;
    share->queued_user_code -= ticket->user_code;
    if (share->senior == ticket)
        share->senior = NULL;
    struct line *line = &queue->lines[ticket->line];
    struct strand *strand = &line->strands[find_strand(line, share)];
    struct ticket *last = strand->heap[--strand->count];
    if (last != ticket)
        settle(strand, ticket->slot, last);
    if (strand->count > 0)
        return;
    free(strand->heap);
    *strand = line->strands[--line->count];
    if (line->count == 0) {
        free(line->strands);
        line->strands = NULL;
        bits_put(queue->occupied, ticket->line, false);
        while (queue->end > 0 && !bits_has(queue->occupied, queue->end - 1))
            queue->end--;
    }
}

#include "server/core/heads.h"

#include <math.h>

static struct head head_of(const struct strand *strand, enum backend backend)
{
    const struct share *share = strand->share;
    const struct usage *usage = &share->usage[backend];
    bool is_senior = share->senior && share->senior == strand->heap[0];
    return (struct head){strand->heap[0], is_senior ? -INFINITY : usage_standing_s(usage),
                         usage->served};
}

static bool goes_before(struct head a, struct head b)
{
    if (a.standing_s != b.standing_s)
        return a.standing_s < b.standing_s;
    return a.served != b.served ? a.served < b.served : ticket_goes_before(a.ticket, b.ticket);
}

/* This visits every user for every decision, so most are ruled out by one comparison. */
static struct head first_in(const struct line *line, enum backend backend)
{
    struct head first = {.standing_s = INFINITY};
    for (const struct strand *strand = line->strands; strand < line->strands + line->count;
         strand++) {
        const struct share *share = strand->share;
        if ((usage_standing_s(&share->usage[backend]) > first.standing_s && !share->senior) ||
            share->paused)
            continue;
        struct head head = head_of(strand, backend);
        if (!first.ticket || goes_before(head, first))
            first = head;
    }
    return first;
}

void heads_find(const struct queue *queue, const struct cluster *cluster, struct heads *heads)
{
    heads->next = heads->count = 0;
    QUEUE_FOR_EACH_LINE (line, queue) {
        enum backend backend = cluster_backend_for(cluster, line->strands[0].heap[0]);
        struct head head = backend == BACKEND_AUTO ? (struct head){0} : first_in(line, backend);
        if (!head.ticket)
            continue;
        if (!cluster->contests[backend].is_on)
            head = (struct head){.ticket = head.ticket};
        size_t at = heads->count++;
        for (; at > 0 && goes_before(head, heads->items[at - 1]); at--)
            heads->items[at] = heads->items[at - 1];
        heads->items[at] = head;
    }
}

void heads_add_keeper(const struct queue *queue, const struct cluster *cluster, struct heads *heads)
{
    struct head last = heads->items[heads->next - 1];
    const struct line *line = &queue->lines[last.ticket->line];
    enum backend backend = cluster_backend_for(cluster, last.ticket);
    struct head keeper = {0};
    for (size_t i = 0; i < line->count; i++) {
        const struct share *share = line->strands[i].share;
        if (share->paused || share->kept_in != cluster->searches)
            continue;
        struct head head = head_of(&line->strands[i], backend);
        if (goes_before(last, head) && (!keeper.ticket || goes_before(head, keeper)))
            keeper = head;
    }
    if (!keeper.ticket)
        return;
    size_t at = --heads->next;
    for (; at + 1 < heads->count && goes_before(heads->items[at + 1], keeper); at++)
        heads->items[at] = heads->items[at + 1];
    heads->items[at] = keeper;
}

/* Jobs that wait. Jobs that need the same workers share a line, so those that nobody can run never
 * stand in the way of the rest. Those that shun one seat have lines of their own, as have those
 * that shun two, which may leave seats idle. In a line each user has a strand: the highest priority
 * first, then the oldest. */
#ifndef WARPQ_SERVER_CORE_QUEUE_H
#define WARPQ_SERVER_CORE_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/backend.h"
#include "server/core/bits.h"
#include "server/core/share.h"

#define QUEUE_MAX_LINES ((size_t)6 * BACKEND_COUNT * GANG_MAX_MEMBERS)

#define TICKET_MAX_INPUTS 4

/* The caller owns it, and keeps it in place while it is queued. */
struct ticket {
    struct share *share;
    int64_t priority, seq;
    int gpus;
    enum backend backend;
    bool user_code;
    bool alone; /* Its workers have no other task meanwhile. True of every gang. */

    /* The names of the seats that it lost, the latest first, or 0. It takes others where it can. */
    uint64_t shunned[2];

    /* See `plan_weigh`. The largest inputs that a worker might hold, largest first. */
    double host_s, kernels_s;
    double blind_s; /* The part of `kernels_s` that stands for users' code, and may be anything. */
    struct ticket_input {
        uint64_t name;
        double reading_s;
    } inputs[TICKET_MAX_INPUTS];

    size_t line, slot; /* The queue's. */

    /* The scheduler's: whether it has reserved seats since it was queued, and from which placement.
     */
    bool waits;
    uint64_t waits_since;
};

/* Never empty. */
struct strand {
    struct share *share;
    struct ticket **heap;
    size_t count;
    enum backend waits_for; /* The contest's. BACKEND_AUTO if it is new, or could not start. */
};

struct line {
    struct strand *strands;
    size_t count;
};

struct queue {
    struct line lines[QUEUE_MAX_LINES];
    uint64_t occupied[BITS_WORDS(QUEUE_MAX_LINES)];
    size_t end;             /* No line from here on is occupied. */
    bool outranks_lined_up; /* A job has come that is more urgent than its user's lined-up ones. */
};

/* Those that are not empty. */
#define QUEUE_FOR_EACH_LINE(line_, queue)                                                          \
    for (const struct line *(line_) = queue_line_from(queue, 0); (line_);                          \
         (line_) = queue_line_from(queue, (size_t)((line_) - (queue)->lines) + 1))

static inline const struct line *queue_line_from(const struct queue *queue, size_t first)
{
    size_t at = bits_next(queue->occupied, first, queue->end);
    return at < queue->end ? &queue->lines[at] : NULL;
}

/* What orders one user's tickets. */
struct urgency {
    int64_t priority, seq;
};

static inline struct urgency ticket_urgency(const struct ticket *ticket)
{
    return (struct urgency){ticket->priority, ticket->seq};
}

static inline bool urgency_exceeds(struct urgency a, struct urgency b)
{
    return a.priority != b.priority ? a.priority > b.priority : a.seq < b.seq;
}

bool ticket_goes_before(const struct ticket *a, const struct ticket *b);

void queue_push(struct queue *queue, struct ticket *ticket);
void queue_remove(struct queue *queue, struct ticket *ticket);

#endif

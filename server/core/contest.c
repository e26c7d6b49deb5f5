#include "server/core/contest.h"

#include "server/core/cluster.h"

/* A contest outlasts its cause by this much. Its beginning recalls jobs, and a user who submits
 * now and then must not set that off each time. */
#define LINGER_S 10.0

/* For each seat, on top of what long jobs explain; see `contest_serve`. */
#define LEEWAY_S 10.0

void contest_list(struct contest *contest, struct usage *usage)
{
    if (usage->is_listed)
        return;
    usage->is_listed = true;
    usage->next_listed = contest->listed;
    contest->listed = usage;
}

static void settle_listed(struct contest *contest, double now_s)
{
    for (struct usage **link = &contest->listed; *link;) {
        struct usage *usage = *link;
        usage_settle(usage, now_s);
        if (usage->used_s > contest->top_s)
            contest->top_s = usage->used_s;
        usage->is_listed = usage->running + usage->lined_up > 0;
        if (usage->is_listed)
            link = &usage->next_listed;
        else
            *link = usage->next_listed;
    }
}

/* By those who have waited since the last time. If nobody has, all debts are void. */
static void raise_floors(const struct queue *queue, struct cluster *cluster)
{
    double least_s[BACKEND_COUNT];
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        least_s[backend] = cluster->contests[backend].top_s;
    QUEUE_FOR_EACH_LINE (line, queue) {
        for (size_t i = 0; i < line->count; i++) {
            enum backend backend = line->strands[i].waits_for;
            double used_s = line->strands[i].share->usage[backend].used_s;
            if (used_s < least_s[backend])
                least_s[backend] = used_s;
        }
    }
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        if (least_s[backend] > cluster->contests[backend].floor_s)
            cluster->contests[backend].floor_s = least_s[backend];
}

static void hear_ask(struct contest *contest, struct usage *usage, double now_s)
{
    if (usage->used_s < contest->floor_s)
        usage->used_s = contest->floor_s;
    const struct usage *last = contest->asker;
    if (last && last != usage && (now_s < contest->asked_s + LINGER_S || last->lined_up > 0))
        contest->ends_s = now_s + LINGER_S;
    contest->asker = usage;
    contest->asked_s = now_s;
}

static void hear_line(struct cluster *cluster, const struct line *line)
{
    enum backend backend = cluster_backend_for(cluster, line->strands[0].heap[0]);
    for (struct strand *strand = line->strands; strand < line->strands + line->count; strand++) {
        strand->waits_for = strand->share->paused ? BACKEND_AUTO : backend;
        if (strand->waits_for != BACKEND_AUTO)
            hear_ask(&cluster->contests[backend], &strand->share->usage[backend], cluster->now_s);
    }
}

static void begin_or_end(struct cluster *cluster, enum backend backend)
{
    struct contest *contest = &cluster->contests[backend];
    bool is_on = cluster->now_s < contest->ends_s;
    contest->has_just_begun = is_on && !contest->is_on;
    if (is_on == contest->is_on)
        return;
    contest->is_on = is_on;
    for (size_t at = cluster->backend_end[backend - 1]; at < cluster->backend_end[backend]; at++)
        cluster_note_line(cluster, cluster->places[at].seat);
}

void contests_advance(struct queue *queue, struct cluster *cluster)
{
    for (enum backend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        settle_listed(&cluster->contests[backend], cluster->now_s);
    raise_floors(queue, cluster);
    QUEUE_FOR_EACH_LINE (line, queue)
        hear_line(cluster, line);
    for (enum backend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++)
        begin_or_end(cluster, backend);
}

/* Whoever is behind this user could not use the seat. As jobs are never interrupted, they may
 * fairly be owed a job or two on every seat. More than that they have lost by what they ask for, as
 * with a gang that only a small pool can hold; and newcomers must not start from down there. */
void contest_serve(struct cluster *cluster, enum backend backend, struct usage *usage)
{
    struct contest *contest = &cluster->contests[backend];
    size_t seats = cluster->backend_end[backend] - cluster->backend_end[backend - 1];
    double lead_s = (double)seats * (2 * usage->longest_s + LEEWAY_S);
    if (usage->used_s - lead_s > contest->floor_s)
        contest->floor_s = usage->used_s - lead_s;
    usage->served = cluster->placements + 1;
}

bool contests_have_lines(const struct cluster *cluster)
{
    for (enum backend backend = BACKEND_CUDA; backend < BACKEND_COUNT; backend++) {
        const struct contest *contest = &cluster->contests[backend];
        for (const struct usage *usage = contest->listed; usage && contest->is_on;
             usage = usage->next_listed)
            if (usage->lined_up > 0)
                return true;
    }
    return false;
}

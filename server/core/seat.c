#include "server/core/seat.h"

#include <stdlib.h>
#include <string.h>

#include "server/core/cluster.h"
#include "server/core/holders.h"

/* Weights are for a GPU. */
#define CPU_SLOWDOWN 100

const char *const seat_state_names[SEAT_STATE_COUNT] = {"idle", "busy", "starting", "draining"};

int seat_compare_pools(const struct seat *a, const struct seat *b)
{
    return a->backend != b->backend ? (int)a->backend - (int)b->backend : strcmp(a->pool, b->pool);
}

static void tell_cluster(const struct seat *seat)
{
    if (seat->cluster)
        cluster_note_line(seat->cluster, seat);
}

enum seat_state seat_state(const struct seat *seat)
{
    if (seat->draining)
        return SEAT_DRAINING;
    if (!seat->ready)
        return SEAT_STARTING;
    return seat->tasks > 0 ? SEAT_BUSY : SEAT_IDLE;
}

void seat_set_ready(struct seat *seat, bool ready)
{
    seat->ready = ready;
    tell_cluster(seat);
}

void seat_set_draining(struct seat *seat, bool draining)
{
    seat->draining = draining;
    tell_cluster(seat);
    if (seat->cluster)
        cluster_note_draining(seat->cluster);
}

bool seat_has_room(const struct seat *seat)
{
    int most = (int)min_u64(SEAT_MAX_TASKS, SEAT_SHARED_TASKS / seat->cluster->count);
    return seat->ready && !seat->closed &&
           (seat->tasks < SEAT_MIN_TASKS || (seat->tasks < most && seat->load_s < SEAT_BRIEF_S));
}

void seat_close_line(struct seat *seat)
{
    seat->closed = true;
    tell_cluster(seat);
}

struct duty *seat_add_duty(struct seat *seat, struct ticket *ticket, uint64_t serial)
{
    struct duty *duty = &seat->duties[seat->tasks++];
    double kernels_s = ticket->kernels_s * (seat->backend == BACKEND_CPU ? CPU_SLOWDOWN : 1);
    *duty = (struct duty){.ticket = ticket,
                          .urgency = ticket_urgency(ticket),
                          .weight_s = ticket->host_s - seat_saving_s(seat, ticket) + kernels_s,
                          .serial = serial};
    seat->load_s += duty->weight_s;
    seat->closed = ticket->alone;
    tell_cluster(seat);
    return duty;
}

void seat_remove_duty(struct seat *seat, int index)
{
    seat->tasks--;
    seat->load_s = seat->tasks > 0 ? seat->load_s - seat->duties[index].weight_s : 0;
    seat->closed &= index > 0;
    memmove(&seat->duties[index], &seat->duties[index + 1],
            (size_t)(seat->tasks - index) * sizeof *seat->duties);
    tell_cluster(seat);
}

void seat_begin_duty(struct seat *seat, int index)
{
    seat->duties[index].begun = true;
    tell_cluster(seat);
}

void seat_orphan_duty(struct seat *seat, int index)
{
    seat->duties[index].ticket = NULL;
    tell_cluster(seat);
}

static void add_to_backlog(struct backlog *backlog, const struct duty *duty)
{
    if (!backlog->ticket || urgency_exceeds(duty->urgency, backlog->urgency)) {
        backlog->ticket = duty->ticket;
        backlog->urgency = duty->urgency;
        backlog->serial = duty->serial;
    }
    if (!backlog->lowest || duty->urgency.priority < backlog->lowest_priority) {
        backlog->lowest = duty->ticket;
        backlog->lowest_priority = duty->urgency.priority;
    }
}

struct backlog seat_backlog(const struct seat *seat)
{
    struct backlog backlog = {0};
    double ahead_s = 0;
    for (int i = 0; i < seat->tasks && seat->load_s >= SEAT_BRIEF_S; i++) {
        const struct duty *duty = &seat->duties[i];
        if (ahead_s >= SEAT_BRIEF_S && duty_can_be_recalled(duty)) {
            backlog.from = backlog.ticket ? backlog.from : i;
            add_to_backlog(&backlog, duty);
        }
        ahead_s += duty->weight_s;
    }
    return backlog;
}

bool seat_counts_on_first(const struct seat *seat)
{
    return seat->tasks > 1 && seat->duties[0].weight_s < SEAT_BRIEF_S;
}

void seat_note_age(struct seat *seat, double age_s)
{
    struct duty *first = seat->duties;
    if (seat->tasks == 0 || age_s <= first->weight_s)
        return;
    seat->load_s += age_s - first->weight_s;
    first->weight_s = age_s;
    tell_cluster(seat);
}

static size_t find_name(const struct name_list *list, uint64_t name)
{
    size_t i = 0;
    while (i < list->count && list->names[i] != name)
        i++;
    return i;
}

void seat_note_holding(struct seat *seat, bool guest, uint64_t name, bool gained)
{
    struct name_list *list = &seat->holdings[guest];
    if (gained) {
        *APPEND(list->names, list->count) = name;
        holders_add(&seat->cluster->holders, name, seat);
        return;
    }
    size_t i = find_name(list, name);
    if (i == list->count)
        return;
    list->names[i] = list->names[--list->count];
    holders_remove(&seat->cluster->holders, name, seat);
}

void seat_clear_holdings(struct seat *seat, bool guest)
{
    struct name_list *list = &seat->holdings[guest];
    for (size_t i = 0; i < list->count; i++)
        holders_remove(&seat->cluster->holders, list->names[i], seat);
    free(list->names);
    *list = (struct name_list){0};
}

static bool seat_holds(const struct seat *seat, bool guest, uint64_t name)
{
    return find_name(&seat->holdings[guest], name) < seat->holdings[guest].count;
}

double seat_saving_s(const struct seat *seat, const struct ticket *ticket)
{
    double seconds = 0;
    for (size_t i = 0; i < TICKET_MAX_INPUTS && ticket->inputs[i].reading_s > 0; i++)
        if (seat_holds(seat, ticket->user_code, ticket->inputs[i].name))
            seconds += ticket->inputs[i].reading_s;
    return seconds;
}

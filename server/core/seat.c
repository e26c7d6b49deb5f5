#include "server/core/seat.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "server/core/cluster.h"
#include "server/core/holders.h"

/* Weights are for a GPU. */
#define CPU_SLOWDOWN 100

/* Twice what a line may take, so that a task which runs a little over recalls none behind it. */
#define LATE_S (2 * SHARE_SLICE_S)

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
    if (seat->cluster->contests[seat->backend].is_on && seat->expected_s >= SHARE_SLICE_S)
        return false;
    return seat->ready && !seat->closed &&
           (seat->tasks < SEAT_MIN_TASKS || (seat->tasks < most && seat->load_s < SEAT_BRIEF_S));
}

void seat_close_line(struct seat *seat)
{
    seat->closed = true;
    tell_cluster(seat);
}

static struct usage *usage_of(const struct seat *seat, const struct duty *duty)
{
    return &duty->share->usage[seat->backend];
}

static void start_clock(struct seat *seat, double now_s)
{
    struct usage *usage = usage_of(seat, seat->duties);
    usage_settle(usage, now_s);
    usage->running++;
    seat->first_since_s = now_s;
}

static void stop_clock(const struct seat *seat, double now_s)
{
    const struct duty *first = seat->duties;
    struct usage *usage = usage_of(seat, first);
    usage_settle(usage, now_s);
    usage->running--;
    if (first->ticket)
        usage_learn(usage, first->user_code, now_s - seat->first_since_s);
}

static void promise(const struct seat *seat, const struct duty *duty)
{
    struct share *share = duty->share;
    if (duty->urgency.priority < share->lined_priority || share_lined_up(share) == 0)
        share->lined_priority = duty->urgency.priority;
    struct usage *usage = usage_of(seat, duty);
    usage->lined_up++;
    usage->promised_s += duty->expected_s;
}

static void end_promise(const struct seat *seat, const struct duty *duty)
{
    struct usage *usage = usage_of(seat, duty);
    usage->promised_s = --usage->lined_up > 0 ? usage->promised_s - duty->expected_s : 0;
}

/* Returns what that costs. */
static double claim_guest(struct seat *seat, struct share *share, double now_s)
{
    struct cluster *cluster = seat->cluster;
    const struct share *last = seat->turn.owner;
    seat->turn.duties++;
    if (last == share)
        return 0;
    seat->turn.owner = share;
    seat->turn.began_s = now_s;
    cluster->first_guest_of = cluster->first_guest_of ? cluster->first_guest_of : share;
    cluster->guests_differ |= share != cluster->first_guest_of;
    return last ? SEAT_NEW_GUEST_S : 0;
}

static struct duty duty_for(const struct seat *seat, struct ticket *ticket)
{
    double slowdown = seat->backend == BACKEND_CPU ? CPU_SLOWDOWN : 1;
    double weight_s = ticket->host_s - seat_saving_s(seat, ticket) + ticket->kernels_s * slowdown;
    double known_s = weight_s - ticket->blind_s * slowdown;
    double pace_s = ticket->share->usage[seat->backend].pace_s[ticket->user_code];
    return (struct duty){.ticket = ticket,
                         .share = ticket->share,
                         .urgency = ticket_urgency(ticket),
                         .weight_s = weight_s,
                         .expected_s = known_s > pace_s ? known_s : pace_s,
                         .user_code = ticket->user_code};
}

struct duty *seat_add_duty(struct seat *seat, struct ticket *ticket, uint64_t serial, double now_s)
{
    struct duty *duty = &seat->duties[seat->tasks++];
    *duty = duty_for(seat, ticket);
    duty->serial = serial;
    if (ticket->user_code)
        duty->expected_s += claim_guest(seat, ticket->share, now_s);
    if (duty->expected_s > LATE_S)
        duty->expected_s = LATE_S;
    contest_list(&seat->cluster->contests[seat->backend], usage_of(seat, duty));
    if (seat->tasks == 1)
        start_clock(seat, now_s);
    else
        promise(seat, duty);
    seat->load_s += duty->weight_s;
    seat->expected_s += duty->expected_s;
    seat->closed = ticket->alone;
    tell_cluster(seat);
    return duty;
}

void seat_remove_duty(struct seat *seat, int index, double now_s)
{
    struct duty *duty = &seat->duties[index];
    if (index == 0)
        stop_clock(seat, now_s);
    else
        end_promise(seat, duty);
    if (duty->user_code) {
        seat->turn.duties--;
        seat->turn.used_s = now_s;
    }
    seat->tasks--;
    seat->load_s = seat->tasks > 0 ? seat->load_s - duty->weight_s : 0;
    seat->expected_s = seat->tasks > 0 ? seat->expected_s - duty->expected_s : 0;
    seat->closed &= index > 0;
    memmove(duty, duty + 1, (size_t)(seat->tasks - index) * sizeof *duty);
    if (index == 0 && seat->tasks > 0) {
        end_promise(seat, duty);
        start_clock(seat, now_s);
    }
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

/* Returns whether that is more than was thought. */
static bool expect_at_least(struct seat *seat, struct duty *duty, double expected_s)
{
    double capped_s = expected_s < LATE_S ? expected_s : LATE_S;
    double more_s = capped_s - duty->expected_s;
    if (more_s <= 0)
        return false;
    duty->expected_s = capped_s;
    seat->expected_s += more_s;
    if (duty != seat->duties)
        usage_of(seat, duty)->promised_s += more_s;
    return true;
}

void seat_note_age(struct seat *seat, double age_s)
{
    struct duty *first = seat->duties;
    if (seat->tasks == 0 || !(expect_at_least(seat, first, age_s) || age_s > first->weight_s))
        return;
    seat->load_s += fmax(0, age_s - first->weight_s);
    first->weight_s = fmax(age_s, first->weight_s);
    tell_cluster(seat);
}

struct ticket *seat_find_late(struct seat *seat, bool clears)
{
    struct ticket *late = NULL;
    bool has_changed = false;
    double weight_s = 0;
    double expected_s = 0;
    for (struct duty *duty = seat->duties; duty < seat->duties + seat->tasks && !late; duty++) {
        has_changed |= expect_at_least(seat, duty, usage_of(seat, duty)->pace_s[duty->user_code]);
        bool must_yield = clears || duty->urgency.priority < duty->share->lined_priority;
        if (duty_can_be_recalled(duty) &&
            (expected_s >= LATE_S || (must_yield && weight_s >= SEAT_BRIEF_S)))
            late = duty->ticket;
        /* One that was recalled is about to go. */
        if (duty->ticket || duty == seat->duties) {
            weight_s += duty->weight_s;
            expected_s += duty->expected_s;
        }
    }
    if (has_changed)
        tell_cluster(seat);
    return late;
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

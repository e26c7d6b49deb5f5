/* Users and workers that act in simulated time, around the real scheduler. Jobs take what they
 * take whatever was guessed, a recall takes a while to be answered, and the scheduler is asked only
 * when the daemon would ask it. What each user got is counted here, and not by the scheduler. */
#ifndef WARPQ_TESTS_UNIT_PLAY_H
#define WARPQ_TESTS_UNIT_PLAY_H

#include "tests/unit/seeds.h"
#include "tests/unit/world.h"

#define PLAY_REPLY_S 2e-4
#define PLAY_WATCH_S 0.02
#define PLAY_NEW_GUEST_S 0.4

/* A user's supply of like jobs. */
struct stream {
    int user;
    struct ticket like; /* Its `host_s` is the guess. */
    double takes_s;     /* Give or take a half. */
    int depth;          /* How many it keeps unfinished. */
    double thinks_s;    /* Between one's end and the next's submission. */
    size_t limit;       /* On `submitted`, or 0. */

    int unfinished;
    double due_s;
    size_t submitted, started;
    double started_s, longest_gap_s; /* The latest start; the longest time without one. */
};

struct act {
    struct ticket ticket;
    struct stream *stream;
    double takes_s;
    bool has_started;
    struct act *next, **link; /* Among all that have not ended. */
};

static struct play {
    struct stream streams[16];
    size_t stream_count;
    struct player {
        double began_s, ends_s, replies_s; /* The last two are 0 if there is nothing to come. */
        const struct share *guest_of;
    } players[COUNT_OF(world.seats)];
    struct act *acts;
    double watch_s;

    double got_s[COUNT_OF(world.shares)];
    size_t starts, new_guests;
    void (*on_start)(const struct act *);
} play;

static inline int clear_play(void **state)
{
    clear_world(state);
    for (struct act *act = play.acts, *next = NULL; act; act = next) {
        next = act->next;
        free(act);
    }
    play = (struct play){0};
    return 0;
}

static inline struct stream *add_stream(struct stream wanted)
{
    struct stream *stream = &play.streams[play.stream_count++];
    *stream = wanted;
    stream->like.share = &world.shares[wanted.user];
    stream->like.gpus += wanted.like.gpus == 0;
    stream->like.alone |= wanted.like.gpus > 1;
    if (wanted.like.user_code)
        stream->like.kernels_s = stream->like.blind_s = 1;
    stream->due_s = stream->started_s = world.now_s;
    return stream;
}

static inline bool stream_wants_more(const struct stream *stream)
{
    return stream->unfinished < stream->depth &&
           (stream->limit == 0 || stream->submitted < stream->limit);
}

static inline void stream_submit(struct stream *stream)
{
    struct act *act = NEW(struct act);
    *act = (struct act){.ticket = stream->like,
                        .stream = stream,
                        .takes_s = stream->takes_s * random_in(50, 150) / 100,
                        .next = play.acts,
                        .link = &play.acts};
    if (act->next)
        act->next->link = &act->next;
    play.acts = act;
    act->ticket.seq = (int64_t)world.ticket_count++;
    stream->unfinished++;
    stream->submitted++;
    queue_push(&world.queue, &act->ticket);
}

static inline double stream_longest_gap_s(const struct stream *stream)
{
    return fmax(stream->longest_gap_s, world.now_s - stream->started_s);
}

static inline struct player *player_at(const struct seat *seat)
{
    return &play.players[seat - world.seats];
}

static inline struct act *first_act(const struct seat *seat)
{
    struct ticket *ticket = seat->tasks > 0 ? seat->duties[0].ticket : NULL;
    return ticket ? CONTAINER_OF(ticket, struct act, ticket) : NULL;
}

static inline void note_start(struct act *act)
{
    struct stream *stream = act->stream;
    act->has_started = true;
    stream->started++;
    stream->longest_gap_s = stream_longest_gap_s(stream);
    stream->started_s = world.now_s;
    play.starts++;
    if (play.on_start)
        play.on_start(act);
}

static inline void start_first(struct seat *seat)
{
    struct player *player = player_at(seat);
    struct act *act = first_act(seat);
    if (!act || player->ends_s > 0)
        return;
    seat_begin_duty(seat, 0);
    player->began_s = world.now_s;
    player->ends_s = world.now_s + act->takes_s;
    if (act->ticket.user_code && player->guest_of != act->ticket.share) {
        player->guest_of = act->ticket.share;
        player->ends_s += PLAY_NEW_GUEST_S;
        play.new_guests++;
    }
    if (!act->has_started)
        note_start(act);
}

static inline void end_act(struct act *act)
{
    FOR_EACH_SEAT (seat) {
        if (first_act(seat) != act)
            continue;
        finish(seat);
        player_at(seat)->ends_s = 0;
        start_first(seat);
    }
    act->stream->unfinished--;
    act->stream->due_s = world.now_s + act->stream->thinks_s;
    *act->link = act->next;
    if (act->next)
        act->next->link = act->link;
    free(act);
}

static inline void send_recall(struct seat *seat, struct ticket *ticket)
{
    int d = 0;
    while (d < seat->tasks && seat->duties[d].ticket != ticket)
        d++;
    assert_in_range(d, 1, seat->tasks - 1);
    seat_orphan_duty(seat, d);
    player_at(seat)->replies_s = world.now_s + PLAY_REPLY_S;
    queue_push(&world.queue, ticket);
    world.recalls++;
}

static inline void answer_recalls(struct seat *seat)
{
    for (int d = seat->tasks; d-- > 0;)
        if (!seat->duties[d].ticket)
            seat_remove_duty(seat, d, world.now_s);
    player_at(seat)->replies_s = 0;
    start_first(seat);
}

static inline void play_round(void)
{
    struct placement *placement = &world.placement;
    schedule_advance(&world.queue, &world.cluster, world.now_s);
    size_t decisions = 0;
    for (enum decision decision = DECISION_NONE;
         (decision = schedule_next(&world.queue, &world.cluster, placement));) {
        assert_true(decisions++ < 2 * world.seat_count * SEAT_MAX_TASKS);
        if (decision == DECISION_RECALL) {
            send_recall(placement->seats[0], placement->ticket);
            continue;
        }
        place(placement);
        for (int m = 0; m < placement->ticket->gpus; m++)
            start_first(placement->seats[m]);
    }
    if (play.watch_s == 0 && schedule_needs_watch(&world.cluster))
        play.watch_s = world.now_s + PLAY_WATCH_S;
}

static inline bool is_due(double time_s)
{
    return time_s > 0 && time_s <= world.now_s;
}

static inline double sooner(double time_s, double other_s)
{
    return other_s > 0 && other_s < time_s ? other_s : time_s;
}

static inline double next_event_s(double until_s)
{
    double next_s = sooner(until_s, play.watch_s);
    FOR_EACH_SEAT (seat)
        next_s = sooner(sooner(next_s, player_at(seat)->ends_s), player_at(seat)->replies_s);
    for (size_t s = 0; s < play.stream_count; s++)
        if (stream_wants_more(&play.streams[s]) && play.streams[s].due_s < next_s)
            next_s = fmax(play.streams[s].due_s, world.now_s);
    return next_s;
}

static inline void pass_time(double to_s)
{
    FOR_EACH_SEAT (seat)
        if (first_act(seat))
            play.got_s[first_act(seat)->stream->user] += to_s - world.now_s;
    world.now_s = to_s;
}

static inline void play_events(void)
{
    FOR_EACH_SEAT (seat) {
        struct player *player = player_at(seat);
        if (is_due(player->ends_s))
            end_act(first_act(seat));
        if (is_due(player->replies_s))
            answer_recalls(seat);
        if (is_due(play.watch_s) && first_act(seat) &&
            world.now_s - player->began_s >= PLAY_WATCH_S)
            seat_note_age(seat, world.now_s - player->began_s);
    }
    play.watch_s = is_due(play.watch_s) ? 0 : play.watch_s;
    for (struct stream *stream = play.streams; stream < play.streams + play.stream_count; stream++)
        while (stream_wants_more(stream) && stream->due_s <= world.now_s)
            stream_submit(stream);
    play_round();
}

/* `play.got_s` is then of this time alone. */
static inline void play_for(double seconds)
{
    memset(play.got_s, 0, sizeof play.got_s);
    double until_s = world.now_s + seconds;
    for (pass_time(next_event_s(until_s)); world.now_s < until_s; pass_time(next_event_s(until_s)))
        play_events();
}

#endif

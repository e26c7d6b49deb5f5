/* A connected worker as the scheduler sees it: what it can run, its line of tasks, and the arrays
 * that it holds. */
#ifndef WARPQ_SERVER_CORE_SEAT_H
#define WARPQ_SERVER_CORE_SEAT_H

#include "proto/id.h"
#include "server/core/queue.h"
#include "server/core/site.h"

/* A line may always have this many tasks: one saving, one computing and one reading. It may have
 * more while they weigh less than this together, which is enough to cover a trip to the daemon. */
#define SEAT_MIN_TASKS 3
#define SEAT_MAX_TASKS 128
#define SEAT_BRIEF_S 4e-3

/* And while it is within its share of this many. One turn of the daemon's loop may hear the end of
 * every task that is out; with 100,000 that took seconds, and held up the heartbeats. */
#define SEAT_SHARED_TASKS 4096

/* What it takes to replace a guest executor, on an H100. */
#define SEAT_NEW_GUEST_S 0.4

/* A worker's part in an attempt. */
struct duty {
    struct attempt *attempt;
    struct ticket *ticket; /* NULL once the job has let go of it. */
    struct share *share;
    struct urgency urgency; /* A copy, since tickets lie far apart in memory. */
    double weight_s;
    double expected_s; /* The same, but going also by its user's other tasks; up to two slices. */
    uint64_t serial;   /* Among all placements. */
    int member;
    bool begun; /* As far as we know. The first in a line always has. */
    bool user_code;
};

static inline bool duty_can_be_recalled(const struct duty *duty)
{
    return duty->ticket && !duty->begun;
}

/* Whose code the seat's guest was last sent. */
struct guest_turn {
    struct share *owner;
    double began_s, used_s; /* When it was sent their first, and when such a task last ended. */
    int duties;             /* With user code. */
};

struct name_list {
    uint64_t *names;
    size_t count;
};

/* The caller owns it, and keeps it in place while it is in the cluster. */
struct seat {
    char pool[ID_SIZE];
    int rank;
    uint64_t name; /* A hash of its id. */
    enum backend backend;
    bool user_code; /* It can compile it, and may. */
    struct site site;

    /* Once it is in a cluster, what follows changes only through the calls below. */
    bool ready;    /* It has an executor. */
    bool draining; /* It is about to leave, and no job may count on it. */

    struct cluster *cluster; /* NULL unless it is in one. */
    size_t place;
    int zones[DISTANCE_NETWORK]; /* Each is named by the least rank in it; see zones.h. */

    struct name_list holdings[2]; /* Of its executor, and of its guest. Only in a cluster. */

    struct guest_turn turn;

    bool closed; /* Nothing joins the line until its first task has ended. */
    int tasks;
    double load_s, expected_s; /* Of all its duties. */
    double first_since_s;
    struct duty duties[SEAT_MAX_TASKS]; /* In the order that they were sent. */
};

/* Orders them by back end and pool. Only those that are equal can form a gang. */
int seat_compare_pools(const struct seat *a, const struct seat *b);

enum seat_state { SEAT_IDLE, SEAT_BUSY, SEAT_STARTING, SEAT_DRAINING, SEAT_STATE_COUNT };

extern const char *const seat_state_names[SEAT_STATE_COUNT];

enum seat_state seat_state(const struct seat *seat);

void seat_set_ready(struct seat *seat, bool ready);
void seat_set_draining(struct seat *seat, bool draining);

/* Whether another task may join those that it has. Only in a cluster. */
bool seat_has_room(const struct seat *seat);
void seat_close_line(struct seat *seat);

/* Appends a duty for the ticket, which the caller completes. */
struct duty *seat_add_duty(struct seat *seat, struct ticket *ticket, uint64_t serial, double now_s);
void seat_remove_duty(struct seat *seat, int index, double now_s);

/* Either way, the duty can no longer be recalled. */
void seat_begin_duty(struct seat *seat, int index);
void seat_orphan_duty(struct seat *seat, int index);

/* The jobs in a line that have not begun, and have more than brief work before them. */
struct backlog {
    struct ticket *ticket; /* The most urgent, or NULL if there is none. */
    struct urgency urgency;
    uint64_t serial;
    struct ticket *lowest; /* One of the lowest priority. */
    int64_t lowest_priority;
    int from; /* The index of the first of them. */
};

struct backlog seat_backlog(const struct seat *seat);

/* Whether jobs wait behind a first task that is only thought to be brief. */
bool seat_counts_on_first(const struct seat *seat);

/* The first task has taken this long so far, whatever it was thought to weigh. */
void seat_note_age(struct seat *seat, double age_s);

/* For a contest. Revises what the line's tasks should take, and returns a job that has too much
 * before it, or that is stuck and less urgent than another of its user's; else NULL. With `clears`,
 * any that is stuck will do. */
struct ticket *seat_find_late(struct seat *seat, bool clears);

/* A name that is held twice, for different rows, must be dropped twice. */
void seat_note_holding(struct seat *seat, bool guest, uint64_t name, bool gained);
void seat_clear_holdings(struct seat *seat, bool guest);

/* The reading that the seat's cache would spare the job. */
double seat_saving_s(const struct seat *seat, const struct ticket *ticket);

#endif

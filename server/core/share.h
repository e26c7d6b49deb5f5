/* A user as the scheduler sees them: what they have had of each back end, and have in hand there.
 * Every second of a worker goes to whoever has the first task in its line. */
#ifndef WARPQ_SERVER_CORE_SHARE_H
#define WARPQ_SERVER_CORE_SHARE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/backend.h"

/* While users contend, a line takes no more work than this. It is also what a running task counts
 * for in advance, so that idle workers are dealt out evenly whatever the jobs' shapes suggest. */
#define SHARE_SLICE_S 0.25

/* Times are GPUs times seconds. */
struct usage {
    int running, lined_up; /* Its duties that are first in their lines, and the others. */
    double as_of_s;        /* The moment up to which the next two have counted. */
    double total_s;
    double used_s;     /* The same, but raised to the contest's floor; see contest.h. */
    double promised_s; /* What those that are lined up should take. */
    uint64_t served;   /* The count of placements after its latest. It breaks ties. */

    /* What its tasks have really taken of late: the mean without and with user code; the most. */
    double pace_s[2];
    double longest_s;

    bool is_listed; /* These two are the contest's. */
    struct usage *next_listed;
};

/* It starts as zeros. The caller owns it, and keeps it in place for good. */
struct share {
    bool paused; /* The caller's. Its queued jobs are passed over, as if they were not there. */
    struct usage usage[BACKEND_COUNT];

    /* The least priority that its lined-up jobs may have without being in the way of its own. */
    int64_t lined_priority;
    size_t queued_user_code;

    /* A queued job that goes before all other users', since it has had its turn and waited long. */
    const struct ticket *senior;

    uint64_t kept_in; /* The last search that a seat was kept from, for this user; see turns.h. */
};

/* Counts what has run up to now. */
void usage_settle(struct usage *usage, double now_s);

/* One of its tasks has run to its end. */
void usage_learn(struct usage *usage, bool user_code, double took_s);

/* The user for whom this is least goes first. */
static inline double usage_standing_s(const struct usage *usage)
{
    return usage->used_s + usage->promised_s + SHARE_SLICE_S * usage->running;
}

/* On all back ends together. */
int share_running(const struct share *share);
int share_lined_up(const struct share *share);
double share_total_s(const struct share *share, double now_s);

#endif

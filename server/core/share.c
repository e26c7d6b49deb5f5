#include "server/core/share.h"

#include <math.h>

static double unsettled_s(const struct usage *usage, double now_s)
{
    return usage->running * (now_s - usage->as_of_s);
}

void usage_settle(struct usage *usage, double now_s)
{
    double more_s = unsettled_s(usage, now_s);
    usage->total_s += more_s;
    usage->used_s += more_s;
    usage->as_of_s = now_s;
}

/* The pace is only ever compared with a slice, so one task of an hour need not stay in it for long.
 * The longest is forgotten once shorter ones have taken 16 times as much. */
void usage_learn(struct usage *usage, bool user_code, double took_s)
{
    double *pace_s = &usage->pace_s[user_code];
    *pace_s += (fmin(took_s, 4 * SHARE_SLICE_S) - *pace_s) / 4;
    usage->longest_s = fmax(took_s, usage->longest_s - took_s / 16);
}

int share_running(const struct share *share)
{
    int count = 0;
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        count += share->usage[backend].running;
    return count;
}

int share_lined_up(const struct share *share)
{
    int count = 0;
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        count += share->usage[backend].lined_up;
    return count;
}

double share_total_s(const struct share *share, double now_s)
{
    double total_s = 0;
    for (int backend = 0; backend < BACKEND_COUNT; backend++)
        total_s += share->usage[backend].total_s + unsettled_s(&share->usage[backend], now_s);
    return total_s;
}

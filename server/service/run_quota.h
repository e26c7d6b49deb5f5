/* The quota on run time: GPUs times seconds in a day of UTC, whatever became of the attempts. A
 * user who has spent it is paused; see `struct share`. */
#ifndef WARPQ_SERVER_SERVICE_RUN_QUOTA_H
#define WARPQ_SERVER_SERVICE_RUN_QUOTA_H

#include "server/service/users.h"

/* The scheduler's clock measures, and the calendar says for which day. */
struct moment {
    double steady_s;
    int64_t wall_us;
};

struct moment run_quota_now(void);

/* On that day, with what is running. */
double run_quota_used_s(const struct user *user, struct moment now);
bool run_quota_is_spent(const struct user *user, struct moment now);

/* Refuses a submission if it is. */
enum status run_quota_check(const struct user *user, struct moment now, struct error *err);

/* The figures, and when it renews. The text needs no escaping. */
void run_quota_explain(FILE *out, const struct user *user, struct moment now);

/* Brings `run_day` and `run_s` up to date. Time goes to the day on which it is counted. */
void run_quota_count(struct user *user, struct moment now);

/* The soonest that it could be spent, on that many GPUs; or INFINITY. */
double run_quota_lasts_s(const struct user *user, double steady_s, size_t gpus);

double run_quota_renews_in_s(struct moment now);

#endif

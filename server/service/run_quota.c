#include "server/service/run_quota.h"

#include <math.h>
#include <stdlib.h>

#include "proto/clock.h"

#define US_A_DAY ((int64_t)86400 * 1000000)

struct moment run_quota_now(void)
{
    return (struct moment){1e-9 * (double)clock_steady_ns(), clock_wall_us()};
}

static int64_t day_of(struct moment now)
{
    return now.wall_us / US_A_DAY;
}

static int64_t renewal_us(struct moment now)
{
    return (day_of(now) + 1) * US_A_DAY;
}

double run_quota_renews_in_s(struct moment now)
{
    return 1e-6 * (double)(renewal_us(now) - now.wall_us);
}

/* `run_counted_s` is the share's total as of the last count. */
static double uncounted_s(const struct user *user, double steady_s)
{
    return share_total_s(&user->share, steady_s) - user->run_counted_s;
}

double run_quota_used_s(const struct user *user, struct moment now)
{
    return (user->run_day == day_of(now) ? user->run_s : 0) + uncounted_s(user, now.steady_s);
}

bool run_quota_is_spent(const struct user *user, struct moment now)
{
    return user->quota.run_s > 0 && run_quota_used_s(user, now) >= user->quota.run_s;
}

void run_quota_explain(FILE *out, const struct user *user, struct moment now)
{
    char renewal[CLOCK_TEXT_SIZE];
    fprintf(out,
            "the user's jobs have run for %.3f GPU-seconds today, and the quota is %.10g; it "
            "renews at %s",
            run_quota_used_s(user, now), user->quota.run_s, clock_format(renewal_us(now), renewal));
}

enum status run_quota_check(const struct user *user, struct moment now, struct error *err)
{
    if (!run_quota_is_spent(user, now))
        return WQ_OK;
    struct text text;
    run_quota_explain(text_open(&text), user, now);
    char *why = text_take(&text);
    enum status status =
        FAIL_FOR((unsigned)ceil(run_quota_renews_in_s(now)), err, WQ_QUOTA, "%s", why);
    free(why);
    return status;
}

void run_quota_count(struct user *user, struct moment now)
{
    user->run_s = run_quota_used_s(user, now);
    user->run_day = day_of(now);
    user->run_counted_s = share_total_s(&user->share, now.steady_s);
}

double run_quota_lasts_s(const struct user *user, double steady_s, size_t gpus)
{
    if (user->quota.run_s == 0 || gpus == 0)
        return INFINITY;
    return fmax(0, user->quota.run_s - user->run_s - uncounted_s(user, steady_s)) / (double)gpus;
}

#include "server/service/run_watch.h"

#include <math.h>

#include "proto/log.h"
#include "server/service/attempt.h"
#include "server/service/dispatch.h"
#include "server/service/run_quota.h"

#define COUNT_EVERY_S 1.0
#define MOST_UNSAVED_S 10.0

/* A quota that is nearly spent must not keep the loop busy. */
#define SHORTEST_WAIT_S 0.01

/* Timers do not follow the calendar when it is set. */
#define LONGEST_WAIT_S 60.0

static void review_all(uv_timer_t *timer);

static void wake_within(struct service *service, double wait_s)
{
    uv_timer_t *timer = &service->run_watch;
    uint64_t wait_ms = (uint64_t)(1e3 * (wait_s > SHORTEST_WAIT_S ? wait_s : SHORTEST_WAIT_S));
    if (!uv_is_active((uv_handle_t *)timer) || wait_ms < uv_timer_get_due_in(timer))
        uv_timer_start(timer, review_all, wait_ms, 0);
}

static size_t count_duties(const struct user *user)
{
    return (size_t)share_running(&user->share) + (size_t)share_lined_up(&user->share);
}

static void watch_running(struct service *service, const struct user *user, double now_s)
{
    double wait_s = COUNT_EVERY_S;
    if (user->quota.run_s > 0 && !user->share.paused) {
        size_t most_gpus = min_u64(count_duties(user), service->cluster.count);
        wait_s = fmin(wait_s, run_quota_lasts_s(user, now_s, most_gpus));
    }
    wake_within(service, wait_s);
}

void run_watch_hear_start(struct service *service, const struct user *user, double now_s)
{
    watch_running(service, user, now_s);
}

static void save_news(struct service *service, struct user *user, double least_s)
{
    if (user->run_counted_s - user->run_saved_s <= least_s)
        return;
    user->run_saved_s = user->run_counted_s;
    users_save(service, user);
}

static void set_paused(struct service *service, struct user *user, bool paused)
{
    if (user->share.paused == paused)
        return;
    user->share.paused = paused;
    log_info("user '%s' %s", user->name,
             paused ? "has spent the day's run time" : "may run jobs again");
    if (paused)
        attempt_recall_all(service, user);
    dispatch_soon(service);
}

void run_watch_review(struct service *service, struct user *user)
{
    struct moment now = run_quota_now();
    run_quota_count(user, now);
    set_paused(service, user, run_quota_is_spent(user, now));
    bool is_running = count_duties(user) > 0;
    save_news(service, user, is_running && !user->share.paused ? MOST_UNSAVED_S : 0);
    if (is_running)
        watch_running(service, user, now.steady_s);
    if (user->share.paused)
        wake_within(service, fmin(run_quota_renews_in_s(now), LONGEST_WAIT_S));
}

static void review_one(void *service, struct user *user)
{
    run_watch_review(service, user);
}

static void review_all(uv_timer_t *timer)
{
    struct service *service = CONTAINER_OF(timer, struct service, run_watch);
    users_visit(service, review_one, service);
}

/* The first review comes before any worker can have joined. */
void run_watch_init(struct service *service)
{
    uv_timer_init(service->loop, &service->run_watch);
    uv_timer_start(&service->run_watch, review_all, 0, 0);
}

static void save_one(void *service, struct user *user)
{
    run_quota_count(user, run_quota_now());
    save_news(service, user, 0);
}

void run_watch_save_all(struct service *service)
{
    users_visit(service, save_one, service);
}

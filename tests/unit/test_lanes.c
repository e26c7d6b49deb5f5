#include "tests/unit/unit.h"

#include <unistd.h>

#include "server/service/lanes.h"

enum { PER_LANE = 100, BLOCKED = LANE_COUNT * PER_LANE, PATIENCE_S = 120 };

static uv_sem_t gate;
static int ended;

static void block(struct lane_work *work)
{
    (void)work;
    uv_sem_wait(&gate);
}

static void count(struct lane_work *work)
{
    (void)work;
    ended++;
}

static void open_gate(uv_work_t *work)
{
    (void)work;
    for (int i = 0; i < BLOCKED; i++)
        uv_sem_post(&gate);
}

/* If the lanes took every thread, nothing could open the gate, and the alarm would end the test. */
TEST(full_lanes_leave_threads_free_and_all_their_work_is_done)
{
    static struct lane lanes[LANE_COUNT];
    static struct lane_work works[BLOCKED];
    static uv_work_t opening;
    alarm(PATIENCE_S);
    uv_sem_init(&gate, 0);
    lanes_init(lanes, uv_default_loop());
    for (int i = 0; i < BLOCKED; i++) {
        works[i] = (struct lane_work){.run = block, .done = count};
        lane_submit(&lanes[i % LANE_COUNT], &works[i]);
    }
    uv_queue_work(uv_default_loop(), &opening, open_gate, NULL);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    assert_int_equal(ended, BLOCKED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_lanes_leave_threads_free_and_all_their_work_is_done)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

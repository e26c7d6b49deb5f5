#include "worker/executor/executor.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "worker/comm/rank_link.h"
#include "worker/executor/launch.h"
#include "worker/executor/opening.h"
#include "worker/executor/residents.h"

/* Memory goes back only in a lull. Just after a large free the card has less bandwidth to give: the
 * next job's saxpy ran a sixth slower. Check with `tests/bench/run ncu`. */
enum { TRIM_AFTER_MS = 2000 };

/* The rank asks only while the other executor has the tasks, so ours are all but closed. */
static enum status give_memory_back(struct runner *runner, unsigned chores, struct error *err)
{
    for (struct vigil vigil = vigil_begin(&runner->line.launcher_bell); runner->line.closing > 0;)
        vigil_pause(&vigil);
    if ((chores & CHORE_RELEASE) || depot_device_is_crowded(&runner->depot))
        depot_empty(&runner->depot);
    TRY(residents_announce(&runner->depot, err));
    return chores & CHORE_RELEASE ? rank_link_send(message_head("released", NULL), NULL, 0, err)
                                  : WQ_OK;
}

/* Until there may be something to do. */
static enum status idle(struct runner *runner, struct vigil *vigil, bool shares_gpu,
                        struct error *err)
{
    TRY(residents_announce(&runner->depot, err));
    bool crowds = shares_gpu && runner->line.closing == 0 && depot_has_much_spare(&runner->depot) &&
                  depot_device_is_crowded(&runner->depot);
    if (!crowds && vigil_pause_at_most(vigil, TRIM_AFTER_MS))
        return WQ_OK;
    if (runner->line.closing == 0)
        depot_trim(&runner->depot);
    TRY(residents_announce(&runner->depot, err));
    vigil_pause(vigil);
    return WQ_OK;
}

static enum status serve(struct runner *runner, bool shares_gpu, struct error *err)
{
    for (;;) {
        struct vigil vigil = vigil_begin(&runner->line.launcher_bell);
        unsigned chores = atomic_exchange(&runner->line.chores, 0);
        if (chores & CHORE_QUIT)
            return WQ_OK;
        if (chores & (CHORE_EASE | CHORE_RELEASE))
            TRY(give_memory_back(runner, chores, err));
        struct task *task = line_take(&runner->line);
        if (!task) {
            TRY(idle(runner, &vigil, shares_gpu, err));
            continue;
        }
        launch_task(runner, task);
        bool spent = task->spoils_executor;
        line_hand_over(&runner->line, task);
        if (spent)
            for (;;)
                pause(); /* The closer has the last word. */
    }
}

int executor_main(const struct worker_options *options, bool is_guest)
{
    static struct runner runner; /* Its threads outlive this call. */
    runner.is_guest = is_guest;
    prctl(PR_SET_NAME, is_guest ? "warpq-guest" : "warpq-executor");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGIO, SIG_IGN); /* It comes if somebody opens a file in the instant that we lease it. */

    struct error err;
    bool told_to_quit = opening_run(&runner, options, &err) == WQ_OK &&
                        serve(&runner, options->share_gpu, &err) == WQ_OK;
    return told_to_quit ? EXIT_SUCCESS : EXIT_FAILURE;
}

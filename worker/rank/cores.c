#include "worker/rank/cores.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/process.h"

/* One core, with its second hardware thread. */
enum { ONE_CORE = 2 };

static bool binding_was_asked_for(void)
{
    static const char *const settings[] = {
        "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_set",
        "OMPI_MCA_hwloc_base_cpu_list", "OMPI_MCA_rmaps_base_mapping_policy",
        "OMPI_MCA_orte_rankfile"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (getenv(settings[i]))
            return true;
    return false;
}

int cores_claim(int ranks_on_host)
{
    /* Unasked, Open MPI 4 confines each rank of a small launch to one core, where its readers could
     * not run at once. We go back to the cores that the launcher itself was given. */
    cpu_set_t launchers;
    if (getenv("OMPI_MCA_orte_bound_at_launch") && !binding_was_asked_for() &&
        process_cores() <= ONE_CORE &&
        sched_getaffinity(getppid(), sizeof launchers, &launchers) == 0)
        sched_setaffinity(0, sizeof launchers, &launchers);

    int fair = (int)sysconf(_SC_NPROCESSORS_ONLN) / ranks_on_host;
    int allowed = process_cores();
    return fair < 1 ? 1 : allowed < fair ? allowed : fair;
}

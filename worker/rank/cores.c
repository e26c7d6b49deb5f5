#include "worker/rank/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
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

/* The ranks that have the very same cores, as those of a Slurm step on one node do. */
static int count_sharers(const struct pool *pool)
{
    struct {
        char host[HOST_NAME_MAX + 1];
        cpu_set_t cores;
    } place;
    memset(&place, 0, sizeof place);
    gethostname(place.host, sizeof place.host - 1);
    sched_getaffinity(0, sizeof place.cores, &place.cores);
    uint64_t mine = hash_bytes(&place, sizeof place);
    uint64_t *all = pool_gather(pool, &mine, sizeof mine);
    int count = 1;
    for (int rank = 0; rank < pool->size; rank++)
        count += rank != pool->rank && all[rank] == mine;
    free(all);
    return count;
}

int cores_claim(const struct pool *pool)
{
    /* Unasked, Open MPI 4 confines each rank of a small launch to one core, where its readers could
     * not run at once. We go back to the cores that the launcher itself was given. */
    cpu_set_t launchers;
    if (getenv("OMPI_MCA_orte_bound_at_launch") && !binding_was_asked_for() &&
        process_cores() <= ONE_CORE &&
        sched_getaffinity(getppid(), sizeof launchers, &launchers) == 0)
        sched_setaffinity(0, sizeof launchers, &launchers);

    int fair = (int)sysconf(_SC_NPROCESSORS_ONLN) / pool->local_size;
    int allowed = process_cores() / count_sharers(pool);
    int share = allowed < fair ? allowed : fair;
    return share < 1 ? 1 : share;
}

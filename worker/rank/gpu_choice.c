#include "worker/rank/gpu_choice.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

enum { NONE = -1 };

struct matching {
    const struct gpu_view *views;
    int rank_count;
    int *chosen; /* By rank: an index into its view. */
    bool *asked; /* To move, in the current search. */
};

static int holder_of(const struct matching *matching, uint64_t gpu)
{
    for (int rank = 0; rank < matching->rank_count; rank++)
        if (matching->chosen[rank] != NONE &&
            matching->views[rank].gpus[matching->chosen[rank]] == gpu)
            return rank;
    return NONE;
}

/* Takes a free card, or else one whose holder can move to another: an augmenting path. */
static bool find_card(struct matching *matching, int rank)
{
    const struct gpu_view *view = &matching->views[rank];
    matching->asked[rank] = true;
    for (int i = 0; i < 2 * view->count; i++) {
        int index = (view->local_rank + i) % view->count;
        int holder = holder_of(matching, view->gpus[index]);
        bool may_displace = i >= view->count;
        if (holder == NONE ||
            (may_displace && !matching->asked[holder] && find_card(matching, holder))) {
            matching->chosen[rank] = index;
            return true;
        }
    }
    return false;
}

int gpu_choose(const struct gpu_view *views, int rank_count, int rank)
{
    if (views[rank].count == 0)
        return NONE;
    size_t count = (size_t)rank_count;
    struct matching matching = {views, rank_count, alloc_zeroed(count, sizeof(int)),
                                alloc_zeroed(count, sizeof(bool))};
    for (int r = 0; r < rank_count; r++)
        matching.chosen[r] = NONE;
    for (int r = 0; r < rank_count; r++) {
        memset(matching.asked, 0, count * sizeof(bool));
        find_card(&matching, r);
    }
    int index = matching.chosen[rank];
    free(matching.chosen);
    free(matching.asked);
    return index != NONE ? index : views[rank].local_rank % views[rank].count;
}

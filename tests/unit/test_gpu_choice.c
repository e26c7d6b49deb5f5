#include "tests/unit/unit.h"

#include "worker/rank/gpu_choice.h"

enum { MAX_RANKS = 5, CARDS = 5, TRIALS = 3000 };

static uint64_t card_of(const struct gpu_view *views, int ranks, int rank)
{
    int index = gpu_choose(views, ranks, rank);
    assert_in_range(index, 0, views[rank].count - 1);
    return views[rank].gpus[index];
}

static void assert_cards(const struct gpu_view *views, int ranks, const uint64_t *want)
{
    for (int rank = 0; rank < ranks; rank++)
        assert_int_equal(card_of(views, ranks, rank), want[rank]);
}

TEST(ranks_that_see_all_of_their_nodes_cards_take_them_by_local_rank)
{
    const struct gpu_view views[] = {
        {0, 3, {10, 11, 12}}, {0, 2, {20, 21}}, {1, 3, {10, 11, 12}}, {1, 2, {20, 21}}};
    assert_cards(views, 4, (uint64_t[]){10, 20, 11, 21});
}

TEST(a_rank_that_sees_one_card_takes_it)
{
    const struct gpu_view views[] = {{0, 1, {12}}, {1, 1, {10}}, {2, 1, {11}}};
    assert_cards(views, 3, (uint64_t[]){12, 10, 11});
}

TEST(cards_that_are_shown_in_different_orders_are_not_taken_twice)
{
    const struct gpu_view views[] = {{0, 2, {10, 11}}, {1, 2, {11, 10}}};
    assert_cards(views, 2, (uint64_t[]){10, 11});
}

TEST(too_few_cards_are_shared_in_turn_and_none_is_no_choice)
{
    const struct gpu_view views[] = {
        {0, 2, {10, 11}}, {1, 2, {10, 11}}, {2, 2, {10, 11}}, {3, 2, {10, 11}}, {4, 0, {0}}};
    assert_cards(views, 4, (uint64_t[]){10, 11, 10, 11});
    assert_int_equal(gpu_choose(views, 5, 4), -1);
}

/* By trying every way. `taken` has a bit for each card. */
static bool each_can_have_its_own(const struct gpu_view *views, int ranks, unsigned taken)
{
    for (int i = 0; ranks > 0 && i < views->count; i++) {
        unsigned card = 1U << views->gpus[i];
        if (!(taken & card) && each_can_have_its_own(views + 1, ranks - 1, taken | card))
            return true;
    }
    return ranks == 0;
}

static struct gpu_view random_view(int local_rank)
{
    struct gpu_view view = {local_rank, 1 + (int)random_below(3), {0}};
    uint64_t first = random_below(CARDS);
    uint64_t stride = 1 + random_below(CARDS - 1);
    for (int i = 0; i < view.count; i++)
        view.gpus[i] = (first + (uint64_t)i * stride) % CARDS;
    return view;
}

TEST(no_card_is_shared_if_there_is_any_way_round_it)
{
    int shared = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct gpu_view views[MAX_RANKS];
        int ranks = 1 + (int)random_below(MAX_RANKS);
        for (int rank = 0; rank < ranks; rank++)
            views[rank] = random_view(rank);
        unsigned taken = 0;
        for (int rank = 0; rank < ranks; rank++)
            taken |= 1U << card_of(views, ranks, rank);
        bool apart = __builtin_popcount(taken) == ranks;
        assert_int_equal(apart, each_can_have_its_own(views, ranks, 0));
        shared += !apart;
    }
    assert_in_range(shared, 1, TRIALS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ranks_that_see_all_of_their_nodes_cards_take_them_by_local_rank),
        cmocka_unit_test(a_rank_that_sees_one_card_takes_it),
        cmocka_unit_test(cards_that_are_shown_in_different_orders_are_not_taken_twice),
        cmocka_unit_test(too_few_cards_are_shared_in_turn_and_none_is_no_choice),
        cmocka_unit_test(no_card_is_shared_if_there_is_any_way_round_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

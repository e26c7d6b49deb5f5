#include "tests/unit/unit.h"

#include "worker/executor/arena.h"

TEST(buffers_in_use_together_never_share_a_byte)
{
    for (int round = 0; round < 200; round++) {
        struct buffer buffers[24];
        for (size_t i = 0; i < COUNT_OF(buffers); i++) {
            size_t first = random_below(10);
            buffers[i] = (struct buffer){.bytes = random_below(4) * random_below(3000),
                                         .first_step = first,
                                         .last_step = first + random_below(4)};
        }
        uint64_t margin = random_below(2) * 512;
        uint64_t total = arena_lay_out(buffers, COUNT_OF(buffers), margin);
        for (const struct buffer *a = buffers; a < buffers + COUNT_OF(buffers); a++) {
            assert_true(a->offset % ARENA_ALIGNMENT == 0 && a->offset >= margin &&
                        a->offset + a->bytes + margin <= total);
            for (const struct buffer *b = buffers; b < a; b++)
                assert_true(a->last_step < b->first_step || b->last_step < a->first_step ||
                            a->offset + a->bytes + margin <= b->offset ||
                            b->offset + b->bytes + margin <= a->offset);
        }
    }
}

TEST(a_chain_needs_room_for_two_links)
{
    struct buffer buffers[10];
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffers[i] = (struct buffer){.bytes = 1024, .first_step = i, .last_step = i + 1};
    assert_int_equal(arena_lay_out(buffers, COUNT_OF(buffers), 0), 2048);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(buffers_in_use_together_never_share_a_byte),
                                       cmocka_unit_test(a_chain_needs_room_for_two_links)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* How downloads share the daemon's memory. */
#include "tests/unit/unit.h"

#include "proto/process.h"
#include "server/formats/export.h"
#include "server/formats/export_memory.h"

static uint64_t limit_bytes(void)
{
    return process_memory_bytes() / 4;
}

TEST(downloads_share_a_quarter_of_the_memory_and_one_alone_has_any_amount)
{
    uint64_t first = 0;
    uint64_t second = 0;
    struct error err;
    assert_ok(export_memory_hold(&first, 8 * limit_bytes(), &err), &err);
    assert_ok(export_memory_hold(&second, MIB(1), &err), &err);
    assert_int_equal(export_memory_hold(&second, MIB(8), &err), WQ_BUSY);
    assert_ok(export_memory_hold(&first, limit_bytes() - MIB(8), &err), &err);
    assert_int_equal(export_memory_hold(&second, MIB(8) + 1, &err), WQ_BUSY);
    assert_ok(export_memory_hold(&second, MIB(8), &err), &err);
    export_memory_release(&first);
    export_memory_release(&second);
    assert_ok(export_memory_check(8 * limit_bytes(), &err), &err);
}

/* Takes over `array`. */
static void check_counted(struct open_array array, const char *name, uint64_t top)
{
    struct export_wish wish;
    const struct export_format *format = NULL;
    struct error err;
    uint64_t others = 0;
    assert_ok(export_wish_for(name, top, &wish, &err), &err);
    assert_ok(export_memory_hold(&others, limit_bytes(), &err), &err);
    assert_int_equal(export_choose(wish, &array, &format, &err), WQ_BUSY);
    export_memory_release(&others);

    struct text text;
    struct export_run run = {.array = array, .top = top, .out = text_open(&text)};
    assert_ok(export_choose(wish, &array, &format, &err), &err);
    assert_ok(format->print(&run, (struct range){0, 0}, &err), &err);
    assert_int_equal(export_memory_check(limit_bytes(), &err), WQ_BUSY);
    export_end(format, &run);
    assert_ok(export_memory_check(8 * limit_bytes(), &err), &err);
    free(text_take(&text));
    open_array_release(&array);
}

TEST(a_download_that_needs_much_waits_its_turn_and_gives_all_back)
{
    struct shape vector = {.dtype = DTYPE_UINT8, .ndim = 1, .dims = {EXPORT_MAX_TOP}};
    struct shape picture = {.dtype = DTYPE_UINT8, .ndim = 2, .dims = {1, 1000000}};
    struct open_graph *graph = open_graph_new();
    graph->facts.vertices = 1000000;
    check_counted((struct open_array){.shape = vector, .fd = -1}, "csv", EXPORT_MAX_TOP);
    check_counted((struct open_array){.shape = picture, .fd = -1}, "png", 0);
    check_counted((struct open_array){.fd = -1, .graph = graph, .is_graph = true}, "csv", 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(downloads_share_a_quarter_of_the_memory_and_one_alone_has_any_amount),
        cmocka_unit_test(a_download_that_needs_much_waits_its_turn_and_gives_all_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

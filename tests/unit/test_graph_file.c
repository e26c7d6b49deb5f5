/* What is read back from a stored graph's file. */
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/file.h"
#include "proto/graph_file.h"
#include "server/formats/import.h"

enum { ABSENT = -1 };

struct stored {
    int fd;
    struct graph_facts facts;
};

static struct stored store(const char *text)
{
    struct error err;
    struct import import;
    char *path = text_format(P_tmpdir "/warpq-graph-%d", getpid());
    int fd = memfd_create("edges", 0);
    assert_ok(file_write_at(fd, text, strlen(text), 0, &err), &err);
    assert_ok(import_file(fd, strlen(text), &(struct import_options){.as = AS_GRAPH}, path, &import,
                          &err),
              &err);
    struct stored graph = {open(path, O_RDONLY), import.graph};
    unlink(path);
    free(path);
    close(fd);
    json_decref(import.warnings);
    return graph;
}

static int find(const struct stored *graph, const char *text)
{
    struct error err;
    bool found = false;
    uint64_t index = 0;
    assert_ok(graph_label_find(graph->fd, &graph->facts, text, &found, &index, &err), &err);
    return found ? (int)index : ABSENT;
}

/* Both lists end with NULL. */
static void check(const char *text, const char *const *labels, const char *const *others)
{
    struct error err;
    struct stored graph = store(text);
    for (int i = 0; labels[i]; i++) {
        char *label = NULL;
        assert_ok(
            graph_labels_read(graph.fd, &graph.facts, (struct range){(uint64_t)i, 1}, &label, &err),
            &err);
        assert_string_equal(label, labels[i]);
        assert_int_equal(find(&graph, label), i);
        free(label);
    }
    for (; *others; others++)
        assert_int_equal(find(&graph, *others), ABSENT);
    close(graph.fd);
}

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

TEST(numbers_are_found_to_the_ends_of_their_range)
{
    check("18446744073709551615 7\n0 7", LIST("0", "7", "18446744073709551615"),
          LIST("", "-1", "8", "7.5", "7x", "18446744073709551616"));
    check("9223372036854775807 -9223372036854775808\n-1 3",
          LIST("-9223372036854775808", "-1", "3", "9223372036854775807"),
          LIST("-", "0", "-9223372036854775809", "9223372036854775808", "18446744073709551615"));
}

TEST(names_with_one_hash_are_told_apart)
{
    assert_int_equal(graph_name_key("cfdphnd", 0), graph_name_key("pomlbaf", 0));
    check("cfdphnd x\n1 pomlbaf", LIST("cfdphnd", "x", "1", "pomlbaf"), LIST("", "X", "1.0"));
    check("cfdphnd x", LIST("cfdphnd", "x"), LIST("pomlbaf"));
}

TEST(the_file_begins_with_its_version_and_its_facts)
{
    static const char wanted[512] =
        "\x93warpq graph, version 1\n"
        "{\"vertices\":3,\"edges\":2,\"entries\":3,\"weighted\":true,\"flaw_lines\":[2,0,0],"
        "\"name_bytes\":0,\"signed_labels\":false}\n";
    char header[sizeof wanted];
    struct error err;
    struct stored graph = store("1 2 0.5\n2 3 -1\n");
    assert_ok(file_read_at(graph.fd, header, sizeof header, 0, &err), &err);
    assert_memory_equal(header, wanted, sizeof wanted);
    close(graph.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_file_begins_with_its_version_and_its_facts),
        cmocka_unit_test(numbers_are_found_to_the_ends_of_their_range),
        cmocka_unit_test(names_with_one_hash_are_told_apart)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

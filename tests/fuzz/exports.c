#include "tests/fuzz/exports.h"

#include <png.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/file.h"
#include "server/formats/npy_parse.h"
#include "tests/fuzz/fuzz.h"

/* Small pieces have many seams. A long download would only slow the search down. */
enum { PIECE_UNITS = 61, MAX_UNITS = 1024, TOP = 3 };

/* Its `bytes` are NULL if it is refused or long. */
static struct text download(const struct open_array *array, struct export_wish wish)
{
    const struct export_format *format = NULL;
    struct export_run run = {.array = *array, .top = wish.top};
    struct text text = {0};
    struct error err;
    enum status status = export_choose(wish, array, &format, &err);
    if (status != WQ_OK)
        fuzz_check_refusal(status, &err);
    uint64_t units = status == WQ_OK ? format->count_units(&run) : 0;
    if (units == 0 || units > MAX_UNITS)
        return text;
    run.out = text_open(&text);
    for (uint64_t at = 0; at < units; at += PIECE_UNITS)
        REQUIRE_OK(format->print(&run, (struct range){at, min_u64(PIECE_UNITS, units - at)}, &err),
                   &err);
    export_end(format, &run);
    text_take(&text);
    return text;
}

static void check_npy(struct text text, const struct shape *shape)
{
    struct npy_layout layout;
    struct error err;
    REQUIRE_OK(npy_parse(text.bytes, text.length, &layout, &err), &err);
    REQUIRE(shape_same_dims(&layout.shape, shape));
    REQUIRE(text.length == layout.data_offset + shape_bytes(&layout.shape));
}

static void check_json(struct text text, const struct shape *shape)
{
    json_t *json = fuzz_load_json(text.bytes);
    const json_t *values = json_object_get(json, "values");
    for (int i = 0; i < shape->ndim && values; i++, values = json_array_get(values, 0))
        REQUIRE(json_array_size(values) == shape->dims[i]);
    json_decref(json);
}

static void check_top(struct text text, const struct shape *shape)
{
    json_t *json = fuzz_load_json(text.bytes);
    REQUIRE(json_array_size(json) == min_u64(TOP, shape->dims[0]));
    json_decref(json);
}

/* Reads it as RFC 4180 says. The first `labels` cells of each row must be no formulas. */
static void check_cells(const char *at, uint64_t rows, uint64_t width, uint64_t labels)
{
    for (uint64_t cell = 0; cell < rows * width; cell++) {
        const char *text = at + (*at == '"');
        REQUIRE(cell % width >= labels || !strchr("=+-@\t\r", text[strspn(text, " ")]));
        while (*at == '"') {
            at = strchr(at + 1, '"');
            REQUIRE(at);
            at++;
        }
        at += strcspn(at, "\",\r\n");
        REQUIRE(*at == ((cell + 1) % width ? ',' : '\n'));
        at++;
    }
    REQUIRE(!*at);
}

static void check_csv(struct text text, const struct shape *shape)
{
    check_cells(text.bytes, shape_rows(shape), shape_row_elements(shape), 0);
}

static void check_png(struct text text, const struct shape *shape)
{
    png_image image = {.version = PNG_IMAGE_VERSION};
    REQUIRE(png_image_begin_read_from_memory(&image, text.bytes, text.length));
    REQUIRE(image.height == shape->dims[0] && image.width == shape->dims[1]);
    png_image_free(&image);
}

void fuzz_check_array(const struct open_array *array)
{
    static const struct {
        const char *format;
        uint64_t top;
        void (*check)(struct text text, const struct shape *shape);
    } downloads[] = {{"npy", 0, check_npy},
                     {"json", 0, check_json},
                     {"json", TOP, check_top},
                     {"csv", 0, check_csv},
                     {"png", 0, check_png}};
    for (size_t i = 0; i < COUNT_OF(downloads); i++) {
        struct export_wish wish;
        struct error err;
        REQUIRE_OK(export_wish_for(downloads[i].format, downloads[i].top, &wish, &err), &err);
        struct text text = download(array, wish);
        if (text.bytes)
            downloads[i].check(text, &array->shape);
        free(text.bytes);
    }
}

/* The caller frees it. */
static void *read_part(const struct open_graph *graph, enum graph_part part)
{
    struct shape shape = graph_part_shape(&graph->facts, part);
    void *bytes = alloc_zeroed(1, shape_bytes(&shape));
    struct error err;
    REQUIRE_OK(file_read_at(graph->fd, bytes, shape_bytes(&shape),
                            graph_part_offset(&graph->facts, part), &err),
               &err);
    return bytes;
}

static void check_places(const struct open_graph *graph)
{
    uint32_t *places = read_part(graph, GRAPH_PLACES);
    bool *taken = alloc_zeroed(graph->facts.vertices, sizeof *taken);
    for (uint64_t i = 0; i < graph->facts.vertices; i++) {
        REQUIRE(places[i] < graph->facts.vertices && !taken[places[i]]);
        taken[places[i]] = true;
    }
    free(taken);
    free(places);
}

/* The kernels trust all of this. Gives a sum that depends on the edges, and not on their order. */
static uint64_t check_edges(const struct open_graph *graph, bool by_target)
{
    uint64_t vertices = graph->facts.vertices;
    uint64_t *starts = read_part(graph, by_target ? GRAPH_IN_STARTS : GRAPH_OUT_STARTS);
    uint32_t *others = read_part(graph, by_target ? GRAPH_SOURCES : GRAPH_TARGETS);
    uint64_t sum = 0;
    REQUIRE(starts[0] == 0);
    REQUIRE(starts[vertices] == (by_target ? graph->facts.entries : graph->facts.edges));
    for (uint64_t vertex = 0; vertex < vertices; vertex++) {
        REQUIRE(starts[vertex] + by_target <= starts[vertex + 1]);
        for (uint64_t i = starts[vertex]; i < starts[vertex + 1]; i++) {
            uint64_t other =
                others[i] ^ (by_target && i + 1 == starts[vertex + 1] ? GRAPH_LAST : 0);
            uint64_t edge = by_target ? other << 32 | vertex : vertex << 32 | other;
            REQUIRE(other < vertices + by_target);
            sum += other < vertices ? hash_bytes(&edge, sizeof edge) : 0;
        }
    }
    free(starts);
    free(others);
    return sum;
}

static void check_label(struct open_graph *graph, uint64_t index)
{
    const char *label = NULL;
    bool found = false;
    uint64_t at = 0;
    struct error err;
    REQUIRE_OK(open_graph_label(graph, index, &label, &err), &err);
    REQUIRE_OK(graph_label_find(graph->fd, &graph->facts, label, &found, &at, &err), &err);
    REQUIRE(found && at == index);
}

static void check_downloads(struct open_graph *graph)
{
    const struct graph_facts *facts = &graph->facts;
    struct open_array array = {.graph = graph, .is_graph = true};
    struct text edges = download(&array, (struct export_wish){0});
    if (edges.bytes)
        check_cells(edges.bytes, 1 + facts->edges, 2U + facts->weighted, facts->name_bytes ? 2 : 0);
    free(edges.bytes);
    struct text vertices = download(&array, (struct export_wish){.format = &export_vertices});
    json_t *labels = vertices.bytes ? fuzz_load_json(vertices.bytes) : NULL;
    REQUIRE(!labels || json_array_size(labels) == facts->vertices);
    json_decref(labels);
    free(vertices.bytes);
}

void fuzz_check_graph(int fd, const struct graph_facts *facts)
{
    struct open_graph *graph = open_graph_new();
    struct error err;
    graph->fd = dup(fd);
    json_t *json = graph_facts_to_json(facts); /* As they go through the database. */
    REQUIRE_OK(graph_facts_from_json(json, &graph->facts, &err), &err);
    json_decref(json);
    check_places(graph);
    REQUIRE(check_edges(graph, false) == check_edges(graph, true));
    check_label(graph, facts->vertices / 2);
    check_label(graph, facts->vertices - 1);
    check_downloads(graph);
    open_graph_free(graph);
}

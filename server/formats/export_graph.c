/* A stored graph as its list of labels, or as its edges. */
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/graph_file.h"
#include "server/formats/export.h"
#include "server/formats/export_memory.h"
#include "server/formats/number_text.h"

enum { PIECE_UNITS = 16384 };

static uint64_t count_vertices(const struct export_run *run)
{
    return run->array.graph->facts.vertices;
}

static enum status print_vertices(struct export_run *run, struct range indices, struct error *err)
{
    uint64_t end = range_end(indices);
    for (uint64_t i = indices.first; i < end; i++) {
        fputc(i ? ',' : '[', run->out);
        TRY(open_graph_print_json(run->array.graph, i, run->out, err));
    }
    fputs(end == count_vertices(run) ? "]\n" : "", run->out);
    return WQ_OK;
}

const struct export_format export_vertices = {
    .name = "json",
    .media_type = "application/json",
    .piece_units = PIECE_UNITS,
    .count_units = count_vertices,
    .print = print_vertices,
};

/* The edges go by place, and lead anywhere. So the first units are the vertices, to bring every
 * label into memory. */
struct walk {
    uint64_t longest_label;
    uint64_t source; /* The place of the last edge's. */
    char *free_text;
    uint32_t places[PIECE_UNITS];
    uint64_t ends[PIECE_UNITS];
    double weights[PIECE_UNITS];
    struct walk_vertex {
        const char *label;
        uint64_t edges_end;
    } vertices[]; /* By place. The labels' text follows. */
};

static uint64_t walk_bytes(const struct open_array *array, uint64_t top)
{
    (void)top;
    const struct graph_facts *facts = &array->graph->facts;
    uint64_t text_bytes =
        facts->name_bytes ? facts->name_bytes : facts->vertices * GRAPH_MAX_NUMBER_BYTES;
    return sizeof(struct walk) + facts->vertices * sizeof(struct walk_vertex) + text_bytes;
}

static enum status begin_walk(struct export_run *run, struct error *err)
{
    const struct graph_facts *facts = &run->array.graph->facts;
    struct walk *walk = run->state = calloc(1, walk_bytes(&run->array, 0));
    if (!walk)
        return FAIL_ERRNO(err, "hold a graph's labels");
    TRY(export_memory_hold(&run->held_bytes, walk_bytes(&run->array, 0), err));
    walk->free_text = (char *)(walk->vertices + facts->vertices);
    fprintf(run->out, "source,target%s\n", facts->weighted ? ",weight" : "");
    return WQ_OK;
}

static uint64_t count_edge_units(const struct export_run *run)
{
    return count_vertices(run) + run->array.graph->facts.edges;
}

static enum status read_part(const struct open_graph *graph, enum graph_part part,
                             struct range elements, void *to, struct error *err)
{
    size_t size = dtype_size(graph_part_shape(&graph->facts, part).dtype);
    return file_read_at(graph->fd, to, elements.count * size,
                        graph_part_offset(&graph->facts, part) + elements.first * size, err);
}

static enum status read_places(struct export_run *run, enum graph_part part, struct range elements,
                               struct error *err)
{
    struct walk *walk = run->state;
    TRY(read_part(run->array.graph, part, elements, walk->places, err));
    for (uint64_t i = 0; i < elements.count; i++)
        if (walk->places[i] >= count_vertices(run))
            return FAIL(err, WQ_INTERNAL, "the stored graph is damaged");
    return WQ_OK;
}

/* The labels of those indices, and the ends of those places. */
static enum status note_vertices(struct export_run *run, struct range some, struct error *err)
{
    struct walk *walk = run->state;
    struct open_graph *graph = run->array.graph;
    TRY(read_places(run, GRAPH_PLACES, some, err));
    TRY(read_part(graph, GRAPH_OUT_STARTS, (struct range){some.first + 1, some.count}, walk->ends,
                  err));
    for (uint64_t i = 0; i < some.count; i++) {
        const char *label = NULL;
        TRY(open_graph_label(graph, some.first + i, &label, err));
        walk->vertices[walk->places[i]].label = walk->free_text;
        walk->longest_label = max_u64(walk->longest_label, strlen(label));
        walk->free_text = stpcpy(walk->free_text, label) + 1;
        walk->vertices[some.first + i].edges_end = walk->ends[i];
    }
    return WQ_OK;
}

static enum status print_edges(struct export_run *run, struct range edges, struct error *err)
{
    struct walk *walk = run->state;
    struct open_graph *graph = run->array.graph;
    /* Each edge may repeat the longest label twice, and quoting may double it. */
    TRY(export_memory_hold(&run->held_bytes,
                           walk_bytes(&run->array, 0) +
                               min_u64(graph->facts.edges, PIECE_UNITS) * 4 * walk->longest_label,
                           err));
    TRY(read_places(run, GRAPH_TARGETS, edges, err));
    if (graph->facts.weighted)
        TRY(read_part(graph, GRAPH_WEIGHTS, edges, walk->weights, err));
    for (uint64_t i = 0; i < edges.count; i++) {
        while (edges.first + i >= walk->vertices[walk->source].edges_end &&
               walk->source + 1 < count_vertices(run))
            walk->source++;
        open_graph_print_cell(graph, walk->vertices[walk->source].label, run->out);
        fputc(',', run->out);
        open_graph_print_cell(graph, walk->vertices[walk->places[i]].label, run->out);
        if (graph->facts.weighted) {
            fputc(',', run->out);
            number_print(run->out, KIND_FLOAT, (union scalar){.real = walk->weights[i]});
        }
        fputc('\n', run->out);
    }
    return WQ_OK;
}

static enum status print_edge_units(struct export_run *run, struct range units, struct error *err)
{
    uint64_t vertices = count_vertices(run);
    if (units.first == 0)
        TRY(begin_walk(run, err));
    uint64_t end = range_end(units);
    if (units.first < vertices)
        TRY(note_vertices(run, (struct range){units.first, min_u64(end, vertices) - units.first},
                          err));
    uint64_t first = max_u64(units.first, vertices);
    return end > first ? print_edges(run, (struct range){first - vertices, end - first}, err)
                       : WQ_OK;
}

const struct export_format export_edges = {
    .name = "csv",
    .media_type = "text/csv",
    .piece_units = PIECE_UNITS,
    .count_units = count_edge_units,
    .print = print_edge_units,
    .state_bytes = walk_bytes,
    .free_state = free,
};

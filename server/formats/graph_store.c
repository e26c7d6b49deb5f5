/* An edge becomes one word: its source's place above its target's. Those words are sorted whole for
 * the one set of parts, and then by target alone for the other. Work is sliced by edges, so a hub
 * holds up no thread. Repeated edges keep the file's order, and ways back follow all others. */
#include "server/formats/graph_store.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base.h"
#include "proto/graph_file.h"
#include "proto/process.h"
#include "server/formats/graph_labels.h"
#include "server/formats/parallel.h"
#include "server/formats/radix.h"
#include "server/formats/warnings.h"

enum { DEGREE_CLASSES = 33, LEAST_HUB_DEGREE = 32 };

struct builder {
    struct edges *edges;
    struct graph_facts *facts;
    int fd;
    struct graph_labels labels;
    struct sorting list; /* Its spare keys are where the other arrays are put together. */
    int bits;            /* Of a place. */
    int shift;           /* To the end of an edge that the list is sorted by. */
    uint64_t counts[MAX_SLICES];
    struct bulk spare_weights, weightless;
    struct bulk starts;
    struct bulk of_vertex; /* uint32: its degree, then its place, then the sourceless before it. */
    size_t lanes;
};

static inline uint32_t end_of(const struct builder *builder, uint64_t edge, int shift)
{
    return (uint32_t)(edge >> shift & (((uint64_t)1 << builder->bits) - 1));
}

static inline bool is_loop(uint64_t indices)
{
    return indices >> 32 == (uint32_t)indices;
}

static void count_ways_back(void *context, struct slice slice)
{
    struct builder *builder = context;
    const uint64_t *pairs = builder->edges->sources.at;
    uint64_t count = 0;
    for (uint64_t i = slice.first; i < slice.end; i++)
        count += !is_loop(pairs[i]);
    builder->counts[slice.index] = count;
}

static void put_ways_back(void *context, struct slice slice)
{
    const struct builder *builder = context;
    const struct edges *edges = builder->edges;
    uint64_t *pairs = edges->sources.at;
    union scalar *weights = edges->weights.at;
    bool negates = edges->way_back == BACK_NEGATED;
    uint64_t to = edges->count + builder->counts[slice.index];
    for (uint64_t i = slice.first; i < slice.end; i++) {
        if (is_loop(pairs[i]))
            continue;
        if (weights)
            weights[to].real = negates ? 0 - weights[i].real : weights[i].real;
        pairs[to++] = pairs[i] << 32 | pairs[i] >> 32;
    }
}

static enum status add_ways_back(struct builder *builder, struct error *err)
{
    struct edges *edges = builder->edges;
    parallel_run(edges->count, count_ways_back, builder);
    uint64_t total = edges->count + slices_add_up(builder->counts);
    TRY(edges_reserve(edges, total, err));
    parallel_run(edges->count, put_ways_back, builder);
    edges->count = total;
    return WQ_OK;
}

static enum status make_room(struct builder *builder, struct error *err)
{
    struct edges *edges = builder->edges;
    struct budget *budget = &edges->budget;
    uint64_t vertices = builder->facts->vertices;
    uint64_t bytes = (edges->count + vertices) * sizeof(uint64_t); /* For any count of entries. */
    TRY(bulk_reserve(&edges->sources, bytes, budget, err));
    TRY(bulk_reserve(&edges->targets, bytes, budget, err));
    TRY(bulk_reserve(&builder->starts, (vertices + 1) * sizeof(uint64_t), budget, err));
    TRY(bulk_reserve(&builder->of_vertex, vertices * sizeof(uint32_t), budget, err));
    if (edges->weighted) {
        TRY(bulk_reserve(&edges->weights, edges->count * sizeof(double), budget, err));
        TRY(bulk_reserve(&builder->spare_weights, edges->count * sizeof(double), budget, err));
    }
    builder->list = (struct sorting){edges->count, edges->sources.at, edges->targets.at,
                                     edges->weights.at, builder->spare_weights.at};
    builder->bits = bit_length(vertices - 1);
    return WQ_OK;
}

static enum status write_part(const struct builder *builder, enum graph_part part,
                              const void *bytes, struct error *err)
{
    struct shape shape = graph_part_shape(builder->facts, part);
    return parallel_write(builder->fd, bytes, shape_bytes(&shape),
                          graph_part_offset(builder->facts, part), err);
}

static void count_in_lane(void *context, struct slice slice)
{
    const struct builder *builder = context;
    uint64_t vertices = builder->facts->vertices;
    uint32_t *degrees = (uint32_t *)builder->list.spare_keys + slice.index * vertices;
    memset(degrees, 0, vertices * sizeof *degrees);
    for (uint64_t i = slice.first; i < slice.end; i++)
        degrees[builder->list.keys[i] >> 32]++;
}

static void add_lanes(void *context, struct slice slice)
{
    const struct builder *builder = context;
    uint32_t *degrees = builder->of_vertex.at;
    const uint32_t *lane = (uint32_t *)builder->list.spare_keys;
    for (size_t i = 0; i < builder->lanes; i++, lane += builder->facts->vertices)
        for (uint64_t vertex = slice.first; vertex < slice.end; vertex++)
            degrees[vertex] += lane[vertex];
}

/* Each thread counts in a lane of its own, as far as the spare keys have room. */
static void find_degrees(struct builder *builder)
{
    uint64_t vertices = builder->facts->vertices;
    uint64_t count = builder->list.count;
    builder->lanes = min_u64(min_u64((uint64_t)process_cores(), parallel_slices(count)),
                             2 * count / vertices + 2);
    parallel_run_in(builder->lanes, count, count_in_lane, builder);
    parallel_run(vertices, add_lanes, builder);
}

/* Telling small degrees apart would scatter the neighbours in a road network over several runs, and
 * so over the members of a gang. */
static inline int degree_class(uint32_t degree)
{
    return degree < LEAST_HUB_DEGREE ? 0 : bit_length(degree);
}

static void degrees_to_places(uint32_t *values, uint64_t count)
{
    uint32_t next[DEGREE_CLASSES] = {0};
    for (uint64_t i = 0; i < count; i++)
        next[degree_class(values[i])]++;
    for (uint32_t rank = DEGREE_CLASSES, total = 0; rank-- > 0;) {
        total += next[rank];
        next[rank] = total - next[rank];
    }
    for (uint64_t i = 0; i < count; i++)
        values[i] = next[degree_class(values[i])]++;
}

static void pair_places(void *context, struct slice slice)
{
    const struct builder *builder = context;
    const uint32_t *places = builder->of_vertex.at;
    uint64_t *keys = builder->list.keys;
    for (uint64_t i = slice.first; i < slice.end; i++)
        keys[i] = (uint64_t)places[keys[i] >> 32] << builder->bits | places[(uint32_t)keys[i]];
}

/* It is run on one item more than the list has, which stands for its end. */
static void find_starts(void *context, struct slice slice)
{
    const struct builder builder = *(struct builder *)context;
    const uint64_t *keys = builder.list.keys;
    uint64_t *starts = builder.starts.at;
    uint64_t next = slice.first ? end_of(&builder, keys[slice.first - 1], builder.shift) + 1 : 0;
    for (uint64_t i = slice.first; i < slice.end; i++) {
        uint64_t vertex = i < builder.list.count ? end_of(&builder, keys[i], builder.shift)
                                                 : builder.facts->vertices;
        while (next <= vertex)
            starts[next++] = i;
    }
}

static void sort_by(struct builder *builder, int shift)
{
    builder->shift = shift;
    radix_sort(&builder->list, builder->bits + shift);
    parallel_run(builder->list.count + 1, find_starts, builder);
}

/* Also counts the repeated edges. Of one that leads both ways, only one way counts. */
static void list_targets(void *context, struct slice slice)
{
    struct builder *builder = context;
    const uint64_t *keys = builder->list.keys;
    uint32_t *targets = (uint32_t *)builder->list.spare_keys;
    uint64_t repeats = 0;
    for (uint64_t i = slice.first; i < slice.end; i++) {
        targets[i] = end_of(builder, keys[i], 0);
        if (i > 0 && keys[i] == keys[i - 1])
            repeats += !builder->edges->way_back || keys[i] >> builder->bits <= targets[i];
    }
    builder->counts[slice.index] = repeats;
}

static double add_weights(const union scalar *weights, uint64_t count, double scale)
{
    double sum = 0;
    for (uint64_t i = 0; i < count; i++)
        sum += weights[i].real * scale;
    return sum;
}

/* False if they add up to nothing. */
static bool turn_into_shares(union scalar *weights, uint64_t count)
{
    double scale = 1;
    double sum = add_weights(weights, count, scale);
    if (isinf(sum)) {
        scale = 0x1p-40;
        sum = add_weights(weights, count, scale);
    }
    for (uint64_t i = 0; i < count; i++)
        weights[i].real = sum > 0 && sum < INFINITY ? weights[i].real * scale / sum : 0;
    return sum != 0;
}

/* Takes the vertices whose edges begin in the slice. */
static void find_shares(void *context, struct slice slice)
{
    const struct builder *builder = context;
    const uint64_t *starts = builder->starts.at;
    bool *weightless = builder->weightless.at;
    for (uint64_t i = slice.first; i < slice.end;) {
        uint64_t vertex = builder->list.keys[i] >> builder->bits;
        if (starts[vertex] == i)
            weightless[vertex] =
                !turn_into_shares(builder->list.values + i, starts[vertex + 1] - i);
        i = starts[vertex + 1];
    }
}

static enum status write_by_source(struct builder *builder, json_t *warnings, struct error *err)
{
    const struct sorting *list = &builder->list;
    sort_by(builder, builder->bits);
    memset(builder->counts, 0, sizeof builder->counts);
    parallel_run(list->count, list_targets, builder);
    uint64_t repeats = slices_add_up(builder->counts);
    if (repeats > 0)
        warning_add(warnings, "%" PRIu64 " repeated edge%s kept", repeats,
                    repeats > 1 ? "s were" : " was");
    TRY(write_part(builder, GRAPH_OUT_STARTS, builder->starts.at, err));
    TRY(write_part(builder, GRAPH_TARGETS, list->spare_keys, err));
    return write_part(builder, GRAPH_WEIGHTS, list->values, err);
}

static enum status share_weights(struct builder *builder, struct error *err)
{
    uint64_t vertices = builder->facts->vertices;
    TRY(bulk_reserve(&builder->weightless, vertices, &builder->edges->budget, err));
    memset(builder->weightless.at, true, vertices);
    parallel_run(builder->list.count, find_shares, builder);
    return WQ_OK;
}

/* Moves the starts on, to leave an entry for each vertex that no edge leads to. */
static void count_entries(struct builder *builder)
{
    uint64_t *starts = builder->starts.at;
    uint32_t *before = builder->of_vertex.at;
    uint64_t vertices = builder->facts->vertices;
    uint32_t sourceless = 0;
    for (uint64_t vertex = 0; vertex < vertices; vertex++) {
        before[vertex] = sourceless;
        sourceless += starts[vertex] == starts[vertex + 1];
        starts[vertex] += before[vertex];
    }
    builder->facts->entries = starts[vertices] += sourceless;
}

static float *shares_of(const struct builder *builder)
{
    return (float *)builder->list.spare_keys + builder->facts->entries;
}

/* Each vertex's first entry is that of one without edges, until an edge takes it. */
static void put_stand_ins(void *context, struct slice slice)
{
    const struct builder *builder = context;
    const uint64_t *starts = builder->starts.at;
    uint32_t *sources = (uint32_t *)builder->list.spare_keys;
    for (uint64_t vertex = slice.first; vertex < slice.end; vertex++) {
        sources[starts[vertex]] = (uint32_t)builder->facts->vertices | GRAPH_LAST;
        if (builder->list.values)
            shares_of(builder)[starts[vertex]] = 0;
    }
}

static void put_entries(void *context, struct slice slice)
{
    const struct builder builder = *(struct builder *)context;
    const uint64_t *starts = builder.starts.at;
    const uint32_t *before = builder.of_vertex.at;
    uint32_t *sources = (uint32_t *)builder.list.spare_keys;
    float *shares = shares_of(&builder);
    for (uint64_t i = slice.first; i < slice.end; i++) {
        uint32_t target = end_of(&builder, builder.list.keys[i], 0);
        uint64_t at = i + before[target];
        sources[at] = end_of(&builder, builder.list.keys[i], builder.bits) |
                      (at + 1 == starts[target + 1] ? GRAPH_LAST : 0);
        if (builder.list.values)
            shares[at] = (float)builder.list.values[i].real;
    }
}

static enum status write_by_target(struct builder *builder, struct error *err)
{
    sort_by(builder, 0);
    count_entries(builder);
    parallel_run(builder->facts->vertices, put_stand_ins, builder);
    parallel_run(builder->list.count, put_entries, builder);
    TRY(write_part(builder, GRAPH_IN_STARTS, builder->starts.at, err));
    TRY(write_part(builder, GRAPH_SOURCES, builder->list.spare_keys, err));
    TRY(write_part(builder, GRAPH_SHARES, shares_of(builder), err));
    return write_part(builder, GRAPH_WEIGHTLESS, builder->weightless.at, err);
}

enum status graph_store_check(const struct reading *reading, struct graph_facts facts,
                              struct error *err)
{
    uint64_t limit = reading->options->max_bytes;
    facts.entries = max_u64(facts.entries, max_u64(facts.edges, facts.vertices));
    uint64_t bytes = graph_label_offsets(&facts).end;
    if (limit && bytes > limit)
        return FAIL(err, reading->options->max_is_quota ? WQ_QUOTA : WQ_TOO_LARGE,
                    "the graph takes %" PRIu64
                    " bytes or more, and a converted file may take at most %" PRIu64,
                    bytes, limit);
    return WQ_OK;
}

static enum status build(struct builder *builder, struct reading *reading, struct error *err)
{
    struct edges *edges = builder->edges;
    struct graph_facts *facts = builder->facts;
    TRY(graph_labels_find(&builder->labels, edges, facts, err));
    if (edges->way_back != BACK_NONE)
        TRY(add_ways_back(builder, err));
    facts->edges = edges->count;
    TRY(graph_store_check(reading, *facts, err));
    TRY(make_room(builder, err));

    find_degrees(builder);
    degrees_to_places(builder->of_vertex.at, facts->vertices);
    TRY(write_part(builder, GRAPH_PLACES, builder->of_vertex.at, err));
    parallel_run(edges->count, pair_places, builder);

    TRY(write_by_source(builder, reading->warnings, err));
    if (facts->weighted)
        TRY(share_weights(builder, err));
    TRY(write_by_target(builder, err));
    TRY(graph_store_check(reading, *facts, err)); /* Now with all its entries. */
    TRY(graph_labels_write(&builder->labels, builder->fd, facts, err));
    return graph_facts_write(builder->fd, facts, err);
}

enum status graph_store(struct edges *edges, struct reading *reading, struct error *err)
{
    struct builder builder = {.edges = edges, .facts = &reading->graph, .fd = reading->sink.fd};
    reading->graph = (struct graph_facts){.weighted = edges->weighted};
    memcpy(reading->graph.flaw_lines, edges->notes.flaw_lines, sizeof edges->notes.flaw_lines);
    enum status status = build(&builder, reading, err);
    graph_labels_release(&builder.labels, &edges->budget);
    bulk_release(&builder.spare_weights, &edges->budget);
    bulk_release(&builder.starts, &edges->budget);
    bulk_release(&builder.of_vertex, &edges->budget);
    bulk_release(&builder.weightless, &edges->budget);
    return status;
}

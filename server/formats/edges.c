#include "server/formats/edges.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base.h"

/* What `graph_store` holds at its peak. A weight doubles an edge's. */
enum { EDGE_BYTES = 16, VERTEX_BYTES = 32 };

static enum status check_count(uint64_t count, uint64_t limit, const char *what, struct error *err)
{
    if (count > limit)
        return FAIL(err, WQ_TOO_LARGE, "the graph has %" PRIu64 " %s, and the limit is %" PRIu64,
                    count, what, limit);
    return WQ_OK;
}

enum status edges_check(const struct edges *edges, uint64_t count, struct error *err)
{
    TRY(check_count(edges->vertices, GRAPH_MAX_VERTICES, "vertices", err));
    TRY(check_count(count, EDGES_MAX, "edges", err));
    return budget_check((count * EDGE_BYTES << edges->weighted) + edges->vertices * VERTEX_BYTES,
                        err);
}

enum status edges_reserve(struct edges *edges, uint64_t count, struct error *err)
{
    uint64_t bytes = count * sizeof(uint64_t);
    TRY(check_count(count, EDGES_MAX, "edges or more", err));
    TRY(bulk_reserve(&edges->sources, bytes, &edges->budget, err));
    TRY(bulk_reserve(&edges->targets, bytes, &edges->budget, err));
    return edges->weighted ? bulk_reserve(&edges->weights, bytes, &edges->budget, err) : WQ_OK;
}

void edges_release(struct edges *edges)
{
    bulk_release(&edges->sources, &edges->budget);
    bulk_release(&edges->targets, &edges->budget);
    bulk_release(&edges->weights, &edges->budget);
    label_set_release(&edges->labels, &edges->budget);
    budget_close(&edges->budget);
    *edges = (struct edges){0};
}

void edges_move(struct edges *edges, uint64_t to, struct range from)
{
    uint64_t *columns[] = {edges->sources.at, edges->targets.at, edges->weights.at};
    for (size_t i = 0; i < 2U + edges->weighted && to != from.first; i++)
        memmove(columns[i] + to, columns[i] + from.first, from.count * sizeof(uint64_t));
}

void edge_notes_merge(struct edge_notes *notes, const struct edge_notes *later)
{
    for (size_t i = 0; i < FLAW_COUNT; i++)
        if (notes->flaw_lines[i] == 0)
            notes->flaw_lines[i] = later->flaw_lines[i];
    notes->highest = max_u64(notes->highest, later->highest);
    notes->has_negative |= later->has_negative;
}

void edge_note_flaws(struct edge_notes *notes, double weight, uint64_t line)
{
    const bool has[] = {
        [FLAW_NEGATIVE] = weight < 0, [FLAW_NAN] = isnan(weight), [FLAW_INFINITE] = isinf(weight)};
    for (size_t i = 0; i < FLAW_COUNT; i++)
        if (has[i] && notes->flaw_lines[i] == 0)
            notes->flaw_lines[i] = line;
}

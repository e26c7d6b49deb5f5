#include "proto/graph.h"

#include "proto/base.h"

enum { PART_ALIGNMENT = 4096 }; /* The header has the first page. */

struct shape graph_part_shape(const struct graph_facts *facts, enum graph_part part)
{
    const struct {
        enum dtype dtype;
        uint64_t count;
    } parts[] = {
        [GRAPH_PLACES] = {DTYPE_UINT32, facts->vertices},
        [GRAPH_OUT_STARTS] = {DTYPE_UINT64, facts->vertices + 1},
        [GRAPH_TARGETS] = {DTYPE_UINT32, facts->edges},
        [GRAPH_WEIGHTS] = {DTYPE_FLOAT64, facts->weighted ? facts->edges : 0},
        [GRAPH_IN_STARTS] = {DTYPE_UINT64, facts->vertices + 1},
        [GRAPH_SOURCES] = {DTYPE_UINT32, facts->entries},
        [GRAPH_SHARES] = {DTYPE_FLOAT32, facts->weighted ? facts->entries : 0},
        [GRAPH_WEIGHTLESS] = {DTYPE_BOOL, facts->weighted ? facts->vertices : 0},
    };
    return (struct shape){parts[part].dtype, 1, {parts[part].count}};
}

uint64_t graph_part_offset(const struct graph_facts *facts, enum graph_part part)
{
    uint64_t offset = PART_ALIGNMENT;
    for (enum graph_part before = 0; before < part; before++) {
        struct shape shape = graph_part_shape(facts, before);
        offset += round_up_u64(shape_bytes(&shape), PART_ALIGNMENT);
    }
    return offset;
}

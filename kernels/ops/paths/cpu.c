/* Dijkstra's algorithm, so a round is one vertex. The frontier is a heap, and a vertex's stamp is
 * its place there, counted from 1. */
#include "kernels/ops/paths/search.h"
#include "proto/clock.h"

enum { ROUNDS_BETWEEN_CLOCKS = 1024 };

struct heap {
    const struct search_scratch *at;
    uint32_t count;
};

static uint32_t vertex_at(const struct heap *heap, uint32_t place)
{
    return heap->at->lists[0][place - 1];
}

static search_key key_at(const struct heap *heap, uint32_t place)
{
    return heap->at->keys[vertex_at(heap, place)];
}

static void put(const struct heap *heap, uint32_t place, uint32_t vertex)
{
    heap->at->lists[0][place - 1] = vertex;
    heap->at->stamps[vertex] = place;
}

static void lower(struct heap *heap, uint32_t vertex, search_key key)
{
    if (key >= heap->at->keys[vertex])
        return;
    heap->at->keys[vertex] = key;
    uint32_t place = heap->at->stamps[vertex] ? heap->at->stamps[vertex] : ++heap->count;
    for (; place > 1 && key_at(heap, place / 2) > key; place /= 2)
        put(heap, place, vertex_at(heap, place / 2));
    put(heap, place, vertex);
}

static uint32_t take_least(struct heap *heap)
{
    uint32_t least = vertex_at(heap, 1);
    uint32_t last = vertex_at(heap, heap->count--);
    uint32_t place = 1;
    for (uint32_t child = 2; child <= heap->count; place = child, child *= 2) {
        child += child < heap->count && key_at(heap, child + 1) < key_at(heap, child);
        if (key_at(heap, child) >= heap->at->keys[last])
            break;
        put(heap, place, vertex_at(heap, child));
    }
    put(heap, place, last);
    heap->at->stamps[least] = 0;
    return least;
}

static void start(const struct search_work *work, struct heap *heap)
{
    *work->at.state = (struct search_state){0};
    for (uint32_t vertex = 0; vertex < work->vertices; vertex++) {
        work->at.keys[vertex] = SEARCH_UNREACHED;
        work->at.stamps[vertex] = 0;
        if (work->members > 1)
            work->at.told[vertex] = SEARCH_UNREACHED;
    }
    lower(heap, work->places[work->source], 0);
}

static void hear_news(const struct search_work *work, struct heap *heap)
{
    for (int m = 0; m < work->members; m++) {
        for (uint32_t i = 0; i < work->news_counts[m]; i++) {
            struct search_news news = work->at.news[(uint64_t)m * work->news_room + i];
            if (news.key < work->at.told[news.vertex])
                work->at.told[news.vertex] = news.key;
            lower(heap, (uint32_t)news.vertex, news.key);
        }
    }
}

static void write_news(const struct search_work *work)
{
    struct search_news *news = work->at.news + (uint64_t)work->member * work->news_room;
    uint32_t count = 0;
    for (uint32_t vertex = 0; vertex < work->vertices && count < work->news_room; vertex++)
        if (work->at.keys[vertex] < work->at.told[vertex])
            news[count++] = (struct search_news){work->at.keys[vertex], vertex};
    work->at.state->news = count;
}

static enum status search(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct search_work *work = call->params;
    struct search_state *state = work->at.state;
    struct heap heap = {&work->at, work->starts ? 0 : state->frontiers[state->rounds % 3].vertices};
    if (work->starts)
        start(work, &heap);
    hear_news(work, &heap);
    uint64_t end_ns = clock_steady_ns() + SOLVER_SLICE_NS;
    for (bool late = false; heap.count > 0 && !late;) {
        uint32_t vertex = take_least(&heap);
        struct range edges = graph_edges_in(work->out_starts, vertex, work->share);
        for (uint64_t edge = edges.first; edge < edges.first + edges.count; edge++)
            lower(&heap, work->targets[edge], search_extend(work, work->at.keys[vertex], edge));
        state->edges += edges.count;
        late = ++state->rounds % ROUNDS_BETWEEN_CLOCKS == 0 && clock_steady_ns() >= end_ns;
    }
    state->frontiers[state->rounds % 3].vertices = heap.count;
    if (!work->ends)
        write_news(work);
    for (uint32_t i = 0; i < work->vertices && work->ends && heap.count == 0; i++)
        search_write_output(work, i);
    return WQ_OK;
}

static enum status run(const struct op_call *call, struct error *err)
{
    return search_solve(call->solver, search, err);
}

const struct op_kernels sssp_cpu = {.run = run};
const struct op_kernels widest_path_cpu = {.run = run};

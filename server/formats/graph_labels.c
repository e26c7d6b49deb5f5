/* Small numbers are marked in a bitmap, where a label's index is the count of marks before it.
 * Other numbers and names go through a set, whose members are then sorted. */
#include "server/formats/graph_labels.h"

#include <string.h>

#include "proto/base.h"
#include "proto/graph_file.h"
#include "server/formats/parallel.h"
#include "server/formats/radix.h"
#include "server/formats/tuned.h"

/* The bitmap takes at most 2 bytes an edge. */
enum { NUMBERS_PER_EDGE = 8, LOOK_AHEAD = 16 };
#define ROUND_EDGES TUNED(1 << 20, 40)

/* By chance, the largest graph has a dozen. */
enum { MAX_NAMES_OF_A_HASH = 64 };

struct marks {
    _Atomic uint64_t bits;
    uint64_t before;
};

struct finder {
    struct graph_labels *labels;
    struct edges *edges;
    struct graph_facts *facts;
    uint64_t *ends[2];
    uint64_t done; /* Edges whose numbers are in the set. */
    struct bulk marks, spare_keys, handles, spare_handles;
};

static enum status reserve(struct finder *finder, struct bulk *bulk, uint64_t words,
                           struct error *err)
{
    return bulk_reserve(bulk, words * sizeof(uint64_t), &finder->edges->budget, err);
}

static enum status set_vertices(struct finder *finder, uint64_t count, struct error *err)
{
    finder->facts->vertices = finder->edges->vertices = count;
    TRY(edges_check(finder->edges, finder->edges->count, err));
    return reserve(finder, &finder->labels->keys, count, err);
}

static void index_declared(void *context, struct slice slice)
{
    uint64_t **ends = ((struct finder *)context)->ends;
    for (uint64_t i = slice.first; i < slice.end; i++)
        ends[0][i] = (ends[0][i] - 1) << 32 | (ends[1][i] - 1);
}

static enum status find_declared(struct finder *finder, struct error *err)
{
    uint64_t count = finder->edges->vertices;
    TRY(set_vertices(finder, count, err));
    uint64_t *keys = finder->labels->keys.at;
    for (uint64_t i = 0; i < count; i++)
        keys[i] = i + 1;
    parallel_run(finder->edges->count, index_declared, finder);
    return WQ_OK;
}

/* Nearly every mark is there already, and to look first leaves its cache line shared. */
static void mark_numbers(void *context, struct slice slice)
{
    const struct finder *finder = context;
    struct marks *marks = finder->marks.at;
    for (int end = 0; end < 2; end++) {
        const uint64_t *numbers = finder->ends[end];
        for (uint64_t i = slice.first; i < slice.end; i++) {
            uint64_t bit = (uint64_t)1 << numbers[i] % 64;
            if (!(marks[numbers[i] / 64].bits & bit))
                marks[numbers[i] / 64].bits |= bit;
        }
    }
}

static inline uint64_t marks_before(const struct marks *marks, uint64_t number)
{
    const struct marks *word = &marks[number / 64];
    return word->before + (uint64_t)__builtin_popcountll(word->bits << (63 - number % 64)) - 1;
}

static void index_marked(void *context, struct slice slice)
{
    const struct finder finder = *(struct finder *)context;
    for (uint64_t i = slice.first; i < slice.end; i++)
        finder.ends[0][i] = marks_before(finder.marks.at, finder.ends[0][i]) << 32 |
                            marks_before(finder.marks.at, finder.ends[1][i]);
}

static enum status find_marked(struct finder *finder, struct error *err)
{
    uint64_t words = finder->edges->notes.highest / 64 + 1;
    TRY(reserve(finder, &finder->marks, 2 * words, err));
    parallel_run(finder->edges->count, mark_numbers, finder);
    struct marks *marks = finder->marks.at;
    uint64_t count = 0;
    for (uint64_t i = 0; i < words; i++) {
        marks[i].before = count;
        count += (uint64_t)__builtin_popcountll(marks[i].bits);
    }
    TRY(set_vertices(finder, count, err));
    uint64_t *key = finder->labels->keys.at;
    for (uint64_t i = 0; i < words; i++)
        for (uint64_t bits = marks[i].bits; bits; bits &= bits - 1)
            *key++ = i * 64 + (uint64_t)__builtin_ctzll(bits);
    parallel_run(finder->edges->count, index_marked, finder);
    return WQ_OK;
}

static void add_numbers(void *context, struct slice slice)
{
    const struct finder *finder = context;
    struct label_set *set = &finder->edges->labels;
    for (int end = 0; end < 2; end++) {
        uint64_t *numbers = finder->ends[end] + finder->done;
        for (uint64_t i = slice.first; i < slice.end; i++) {
            if (i + LOOK_AHEAD < slice.end) {
                label_set_foresee(set, &numbers[i + LOOK_AHEAD], sizeof *numbers, false);
                label_set_foresee(set, &numbers[i + LOOK_AHEAD / 2], sizeof *numbers, true);
            }
            numbers[i] = label_set_add(set, &numbers[i], sizeof *numbers);
        }
    }
}

/* In rounds, since the set needs room for each label that might be new. */
static enum status add_all_numbers(struct finder *finder, struct error *err)
{
    struct edges *edges = finder->edges;
    while (finder->done < edges->count) {
        uint64_t count = min_u64(edges->count - finder->done, ROUND_EDGES);
        TRY(label_set_reserve(&edges->labels, 2 * count, 2 * count * sizeof(uint64_t),
                              &edges->budget, err));
        parallel_run(count, add_numbers, finder);
        finder->done += count;
    }
    return WQ_OK;
}

static inline struct label *label_of(const struct finder *finder, int end, uint64_t i,
                                     struct slice slice)
{
    const struct label_set *set = &finder->edges->labels;
    __builtin_prefetch(label_at(set, finder->ends[end][min_u64(i + LOOK_AHEAD, slice.end - 1)]));
    return label_at(set, finder->ends[end][i]);
}

static void rank_by_appearance(void *context, struct slice slice)
{
    for (uint64_t at = 2 * slice.first; at < 2 * slice.end; at++) {
        struct label *label = label_of(context, (int)(at % 2), at / 2, slice);
        for (uint64_t rank = label->rank; at < rank;)
            if (atomic_compare_exchange_weak(&label->rank, &rank, at))
                break;
    }
}

static void index_ranked(void *context, struct slice slice)
{
    struct finder *finder = context;
    for (uint64_t i = slice.first; i < slice.end; i++)
        finder->ends[0][i] =
            label_of(finder, 0, i, slice)->rank << 32 | label_of(finder, 1, i, slice)->rank;
}

/* Lists the labels that are in use, each under the key that it is sorted by. */
static void list_labels(struct finder *finder, struct sorting *list)
{
    const struct label_set *set = &finder->edges->labels;
    uint64_t flip = finder->facts->signed_labels ? GRAPH_SIGN_BIT : 0;
    for (uint64_t handle = 0; handle < set->end; handle = label_after(set, handle)) {
        const struct label *label = label_at(set, handle);
        uint64_t key = label->rank;
        if (key == LABEL_UNUSED)
            continue;
        if (finder->edges->named)
            finder->facts->name_bytes += label->length + 1;
        else
            memcpy(&key, label->text, sizeof key);
        list->keys[list->count] = key ^ flip;
        list->values[list->count++].uint = handle;
    }
}

/* The store's thread compares a job's source with each name that has its hash. */
static enum status check_namesakes(const struct sorting *list, struct error *err)
{
    for (uint64_t i = MAX_NAMES_OF_A_HASH; i < list->count; i++)
        if (list->keys[i] >> 32 == list->keys[i - MAX_NAMES_OF_A_HASH] >> 32)
            return FAIL(err, WQ_INVALID,
                        "more than %d of the vertices' names have one hash, which is the limit; "
                        "rename them",
                        MAX_NAMES_OF_A_HASH);
    return WQ_OK;
}

/* The list is in the labels' order, and ends up in that of their keys. */
static enum status keep_names(struct finder *finder, struct sorting *list, struct error *err)
{
    struct graph_labels *labels = finder->labels;
    TRY(reserve(finder, &labels->name_starts, list->count + 1, err));
    TRY(bulk_reserve(&labels->names, finder->facts->name_bytes, &finder->edges->budget, err));
    uint64_t *starts = labels->name_starts.at;
    for (uint64_t i = 0; i < list->count; i++) {
        const struct label *label = label_at(&finder->edges->labels, list->values[i].uint);
        memcpy((char *)labels->names.at + starts[i], label->text, label->length);
        starts[i + 1] = starts[i] + label->length + 1;
        list->keys[i] = graph_name_key(label->text, i);
    }
    list->values = list->spare_values = NULL;
    radix_sort(list, 64);
    return check_namesakes(list, err);
}

static enum status find_in_set(struct finder *finder, struct error *err)
{
    struct edges *edges = finder->edges;
    struct bulk *keys = &finder->labels->keys;
    if (!edges->named)
        TRY(add_all_numbers(finder, err));
    bulk_release(&edges->labels.slots, &edges->budget);
    parallel_run(edges->count, rank_by_appearance, finder);

    struct bulk *arrays[] = {keys, &finder->spare_keys, &finder->handles, &finder->spare_handles};
    for (size_t i = 0; i < COUNT_OF(arrays); i++)
        TRY(reserve(finder, arrays[i], edges->labels.count, err));
    struct sorting list = {0, arrays[0]->at, arrays[1]->at, arrays[2]->at, arrays[3]->at};
    list_labels(finder, &list);
    TRY(set_vertices(finder, list.count, err));
    radix_sort(&list, edges->named ? bit_length(2 * edges->count) : 64);
    for (uint64_t i = 0; i < list.count; i++)
        atomic_init(&label_at(&edges->labels, list.values[i].uint)->rank, i);
    parallel_run(edges->count, index_ranked, finder);

    if (edges->named)
        TRY(keep_names(finder, &list, err));
    memmove(keys->at, list.keys, list.count * sizeof *list.keys);
    return WQ_OK;
}

enum status graph_labels_find(struct graph_labels *labels, struct edges *edges,
                              struct graph_facts *facts, struct error *err)
{
    struct finder finder = {labels, edges, facts, .ends = {edges->sources.at, edges->targets.at}};
    facts->signed_labels = edges->notes.has_negative;
    bool are_small = !edges->named && !facts->signed_labels &&
                     edges->notes.highest / NUMBERS_PER_EDGE <= edges->count;
    enum status status = edges->vertices > 0 ? find_declared(&finder, err)
                         : are_small         ? find_marked(&finder, err)
                                             : find_in_set(&finder, err);
    bulk_release(&finder.marks, &edges->budget);
    bulk_release(&finder.spare_keys, &edges->budget);
    bulk_release(&finder.handles, &edges->budget);
    bulk_release(&finder.spare_handles, &edges->budget);
    label_set_release(&edges->labels, &edges->budget);
    return status;
}

void graph_labels_release(struct graph_labels *labels, struct budget *budget)
{
    bulk_release(&labels->keys, budget);
    bulk_release(&labels->name_starts, budget);
    bulk_release(&labels->names, budget);
}

enum status graph_labels_write(const struct graph_labels *labels, int fd,
                               const struct graph_facts *facts, struct error *err)
{
    struct graph_label_offsets at = graph_label_offsets(facts);
    TRY(parallel_write(fd, labels->keys.at, at.name_starts - at.keys, at.keys, err));
    TRY(parallel_write(fd, labels->name_starts.at, at.names - at.name_starts, at.name_starts, err));
    return parallel_write(fd, labels->names.at, at.end - at.names, at.names, err);
}

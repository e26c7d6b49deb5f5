#include "proto/graph_file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/json.h"

/* The facts follow as JSON, and then NULs. */
#define FIRST_LINE "\x93warpq graph, version 1\n"

enum { HEADER_BYTES = 512 };

json_t *graph_facts_to_json(const struct graph_facts *facts)
{
    const uint64_t *lines = facts->flaw_lines;
    return json_pack("{s:I, s:I, s:I, s:b, s:[III], s:I, s:b}", "vertices",
                     (json_int_t)facts->vertices, "edges", (json_int_t)facts->edges, "entries",
                     (json_int_t)facts->entries, "weighted", facts->weighted, "flaw_lines",
                     (json_int_t)lines[0], (json_int_t)lines[1], (json_int_t)lines[2], "name_bytes",
                     (json_int_t)facts->name_bytes, "signed_labels", facts->signed_labels);
}

enum status graph_facts_from_json(const json_t *json, struct graph_facts *facts, struct error *err)
{
    *facts = (struct graph_facts){
        .vertices = (uint64_t)json_integer_at(json, "vertices"),
        .edges = (uint64_t)json_integer_at(json, "edges"),
        .entries = (uint64_t)json_integer_at(json, "entries"),
        .weighted = json_is_true(json_member(json, "weighted")),
        .name_bytes = (uint64_t)json_integer_at(json, "name_bytes"),
        .signed_labels = json_is_true(json_member(json, "signed_labels")),
    };
    for (size_t i = 0; i < FLAW_COUNT; i++)
        facts->flaw_lines[i] =
            (uint64_t)json_integer_value(json_array_get(json_member(json, "flaw_lines"), i));
    if (facts->vertices == 0 || facts->vertices > GRAPH_MAX_VERTICES ||
        max_u64(facts->entries, facts->name_bytes) > SHAPE_MAX_ELEMENTS ||
        facts->entries < max_u64(facts->edges, facts->vertices))
        return FAIL(err, WQ_BAD_INPUT, "the description of a stored graph is damaged");
    return WQ_OK;
}

enum status graph_facts_write(int fd, const struct graph_facts *facts, struct error *err)
{
    char header[HEADER_BYTES] = "";
    char *text = json_take_text(graph_facts_to_json(facts));
    snprintf(header, sizeof header, FIRST_LINE "%s\n", text);
    free(text);
    return file_write_at(fd, header, sizeof header, 0, err);
}

struct graph_label_offsets graph_label_offsets(const struct graph_facts *facts)
{
    uint64_t keys = graph_part_offset(facts, GRAPH_PART_COUNT);
    uint64_t starts = keys + facts->vertices * sizeof(uint64_t);
    uint64_t names = starts + (facts->name_bytes ? facts->vertices + 1 : 0) * sizeof(uint64_t);
    return (struct graph_label_offsets){keys, starts, names, names + facts->name_bytes};
}

uint64_t graph_name_key(const char *name, uint64_t index)
{
    return hash_text(name) << 32 | index;
}

static enum status read_words(int fd, uint64_t offset, struct range range, uint64_t *words,
                              struct error *err)
{
    return file_read_at(fd, words, range.count * sizeof *words,
                        offset + range.first * sizeof *words, err);
}

static enum status read_key(int fd, const struct graph_facts *facts, uint64_t at, uint64_t *key,
                            struct error *err)
{
    return read_words(fd, graph_label_offsets(facts).keys, (struct range){at, 1}, key, err);
}

/* The first key that is no smaller, or else the last. */
static enum status seek_key(int fd, const struct graph_facts *facts, uint64_t wanted, uint64_t *at,
                            struct error *err)
{
    *at = 0;
    for (uint64_t last = facts->vertices - 1, key = 0; *at < last;) {
        uint64_t middle = (*at + last) / 2;
        TRY(read_key(fd, facts, middle, &key, err));
        if (key < wanted)
            *at = middle + 1;
        else
            last = middle;
    }
    return WQ_OK;
}

/* False if no label of this graph could be that. */
static bool number_key(const struct graph_facts *facts, const char *text, uint64_t *key)
{
    const char *digits = text + (*text == '-');
    const char *end = digits + strspn(digits, "0123456789");
    if (end == digits || (*end == '.' ? end[1 + strspn(end + 1, "0")] : *end))
        return false;
    errno = 0;
    *key = facts->signed_labels ? (uint64_t)strtoll(text, NULL, 10) ^ GRAPH_SIGN_BIT
                                : strtoull(text, NULL, 10);
    return errno == 0 && (facts->signed_labels || *text != '-' || *key == 0);
}

static enum status find_name(int fd, const struct graph_facts *facts, const char *text, bool *found,
                             uint64_t *index, struct error *err)
{
    uint64_t wanted = graph_name_key(text, 0);
    uint64_t at = 0;
    TRY(seek_key(fd, facts, wanted, &at, err));
    for (uint64_t key = 0; at < facts->vertices && !*found; at++) {
        TRY(read_key(fd, facts, at, &key, err));
        *index = key ^ wanted;
        if (*index >= facts->vertices) /* It has another hash. */
            break;
        char *name = NULL;
        enum status status = graph_labels_read(fd, facts, (struct range){*index, 1}, &name, err);
        *found = status == WQ_OK && strcmp(name, text) == 0;
        free(name);
        TRY(status);
    }
    return WQ_OK;
}

enum status graph_label_find(int fd, const struct graph_facts *facts, const char *text, bool *found,
                             uint64_t *index, struct error *err)
{
    uint64_t wanted = 0;
    uint64_t key = 0;
    *found = false;
    if (facts->name_bytes)
        return find_name(fd, facts, text, found, index, err);
    if (!number_key(facts, text, &wanted))
        return WQ_OK;
    TRY(seek_key(fd, facts, wanted, index, err));
    TRY(read_key(fd, facts, *index, &key, err));
    *found = key == wanted;
    return WQ_OK;
}

static enum status read_names(int fd, const struct graph_facts *facts, struct range indices,
                              char **texts, struct error *err)
{
    struct graph_label_offsets offsets = graph_label_offsets(facts);
    uint64_t first = 0;
    uint64_t end = 0;
    TRY(read_words(fd, offsets.name_starts, (struct range){indices.first, 1}, &first, err));
    TRY(read_words(fd, offsets.name_starts, (struct range){indices.first + indices.count, 1}, &end,
                   err));
    if (end - first > indices.count * (GRAPH_MAX_NAME_BYTES + 1))
        return FAIL(err, WQ_BAD_INPUT, "the labels of a stored graph are damaged");
    *texts = alloc_zeroed(end - first + indices.count, 1); /* With NULs for all, come what may. */
    return file_read_at(fd, *texts, end - first, offsets.names + first, err);
}

enum status graph_labels_read(int fd, const struct graph_facts *facts, struct range indices,
                              char **texts, struct error *err)
{
    *texts = NULL;
    if (facts->name_bytes)
        return read_names(fd, facts, indices, texts, err);
    uint64_t *keys = alloc_zeroed(indices.count, sizeof *keys);
    enum status status = read_words(fd, graph_label_offsets(facts).keys, indices, keys, err);
    char *at = *texts = alloc_zeroed(indices.count, GRAPH_MAX_NUMBER_BYTES);
    for (uint64_t i = 0; i < indices.count; i++)
        if (facts->signed_labels)
            at += 1 + snprintf(at, GRAPH_MAX_NUMBER_BYTES, "%" PRId64,
                               (int64_t)(keys[i] ^ GRAPH_SIGN_BIT));
        else
            at += 1 + snprintf(at, GRAPH_MAX_NUMBER_BYTES, "%" PRIu64, keys[i]);
    free(keys);
    return status;
}

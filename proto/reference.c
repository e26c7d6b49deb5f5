#include "proto/reference.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/member.h"

static const char *const members[] = {"data", "job", "path", "values"};

static enum status check_columns(const json_t *columns, struct error *err)
{
    size_t count = json_array_size(columns);
    for (size_t i = 0; i < max_u64(count, 1); i++) {
        const json_t *column = count ? json_array_get(columns, i) : columns;
        if (!json_is_string(column) && !json_is_integer(column))
            return FAIL_AT(err, "columns",
                           "'columns' takes names or whole numbers, as in \"a,b\" or [\"a\", 2]");
    }
    return WQ_OK;
}

static enum status read_direction(const json_t *input, struct reference *reference,
                                  struct error *err)
{
    const json_t *directed = json_member(input, "directed");
    if (directed && !reference->wants_graph)
        return FAIL_AT(err, "directed", "'directed' is for a graph, and this input takes an array");
    if (directed && !json_is_boolean(directed))
        return FAIL_AT(err, "directed", "'directed' must be true or false, not %s",
                       json_kind(directed));
    reference->undirected = json_is_false(directed);
    return WQ_OK;
}

static enum status read_path(const json_t *input, struct reference *reference, struct error *err)
{
    static const char *const kinds[] = {"array", "graph", NULL};
    int choice = reference->wants_graph;
    reference->kind = REFERENCE_PATH;
    reference->has_dtype = json_member(input, "dtype") != NULL;
    reference->columns = json_member(input, "columns");
    TRY(member_text(input, "path", &reference->name, err));
    if (json_member(input, "as"))
        TRY(member_pick(input, "as", kinds, &choice, err));
    if (choice != reference->wants_graph)
        return FAIL_AT(err, "as", "'as' is '%s', and this input takes %s; leave 'as' out",
                       kinds[choice], reference->wants_graph ? "a graph" : "an array");
    if (reference->has_dtype && reference->wants_graph)
        return FAIL_AT(err, "dtype", "'dtype' is for an array, and this input takes a graph");
    if (reference->has_dtype) {
        TRY(member_pick(input, "dtype", dtype_names, &choice, err));
        reference->dtype = (enum dtype)choice;
    }
    TRY(read_direction(input, reference, err));
    return reference->columns ? check_columns(reference->columns, err) : WQ_OK;
}

enum status reference_from_path(const json_t *input, struct reference *reference, struct error *err)
{
    *reference = (struct reference){0};
    return read_path(input, reference, err);
}

static enum status read_data(const json_t *input, struct reference *reference, struct error *err)
{
    reference->kind = REFERENCE_DATA;
    return member_text(input, "data", &reference->name, err);
}

static enum status read_edges(const json_t *input, struct reference *reference, struct error *err)
{
    reference->edges = json_object_get(input, "values");
    return read_direction(input, reference, err);
}

enum status reference_from_graph(json_t *input, struct reference *reference, struct error *err)
{
    static const struct {
        const char *keys[6];
        enum status (*read)(const json_t *, struct reference *, struct error *);
    } kinds[] = {{{"data"}, read_data},
                 {{REFERENCE_PATH_KEYS}, read_path},
                 {{"values", "directed"}, read_edges}};
    *reference = (struct reference){.kind = REFERENCE_EDGES, .name = "", .wants_graph = true};
    if (json_is_array(input)) {
        reference->edges = input;
        return WQ_OK;
    }
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (json_object_get(input, kinds[i].keys[0])) {
            TRY(names_check_keys(kinds[i].keys, "field of a graph", input, err));
            return kinds[i].read(input, reference, err);
        }
    }
    return FAIL(err, WQ_INVALID,
                "this input takes a graph, which no op makes: give edges, as in [[0, 1], [1, 2]], "
                "a file's \"path\", or the \"data\" of a file that was uploaded with as=graph");
}

/* Not the edges themselves, which the request holds already. */
static char *key_of_edges(struct reference reference)
{
    char *text = json_dumps(reference.edges, JSON_COMPACT | JSON_ENCODE_ANY);
    if (!text)
        abort(); /* Out of memory. */
    char *key = text_format("edges %zu %" PRIx64 " %d", strlen(text), hash_text(text),
                            reference.undirected);
    free(text);
    return key;
}

char *reference_key(struct reference reference)
{
    if (reference.kind == REFERENCE_EDGES)
        return key_of_edges(reference);
    if (reference.kind == REFERENCE_PATH && reference.wants_graph)
        return json_take_text(json_pack("[s, s, O?, b]", reference.name, "graph", reference.columns,
                                        reference.undirected));
    if (!reference.has_dtype && !reference.columns)
        return text_duplicate(reference.name);
    return json_take_text(json_pack("[s, s?, O?]", reference.name,
                                    reference.has_dtype ? dtype_names[reference.dtype] : NULL,
                                    reference.columns));
}

char *reference_text(struct reference reference)
{
    char *key = reference_key(reference);
    char *text = text_format("%s%s %zu %s %s", reference.wants_graph ? "graph " : "",
                             members[reference.kind], strlen(key), key,
                             reference.output ? reference.output : "");
    free(key);
    return text;
}

enum status reference_under(enum status status, struct reference reference, struct error *err)
{
    if (status == WQ_OK || *err->field || reference.kind == REFERENCE_EDGES)
        return status;
    return error_under(status, err, members[reference.kind]);
}

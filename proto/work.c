#include "proto/work.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/graph_file.h"
#include "proto/json.h"
#include "proto/values.h"

json_t *binding_to_json(const struct plan_array *array)
{
    json_t *binding = json_pack("{s:s, s:s, s:s}", "dtype", dtype_names[array->shape.dtype], "dims",
                                shape_format(&array->shape).text, "id", array->id);
    if (array->origin == ARRAY_FILE)
        json_object_update_new(binding, json_pack("{s:s, s:I, s:I}", "path", array->file.path,
                                                  "offset", (json_int_t)array->file.offset,
                                                  "header", (json_int_t)array->file.header_hash));
    return binding;
}

enum status binding_from_json(const json_t *binding, struct plan_array *array, struct error *err)
{
    text_copy(array->id, sizeof array->id, json_text_at(binding, "id"));
    if (json_member(binding, "path")) {
        array->origin = ARRAY_FILE;
        array->file = (struct array_file){text_duplicate(json_text_at(binding, "path")),
                                          (uint64_t)json_integer_at(binding, "offset"),
                                          (uint64_t)json_integer_at(binding, "header")};
    }
    return shape_from_text(json_text_at(binding, "dtype"), json_text_at(binding, "dims"),
                           &array->shape, err);
}

size_t work_small_bytes(const struct plan_array *array)
{
    return array->reference && array->bytes ? shape_bytes(&array->shape) : 0;
}

char *work_pack_text(const char *request, size_t request_bytes, const struct plan *plan,
                     size_t *size)
{
    json_t *bindings = NULL;
    size_t small_bytes = 0;
    for (size_t a = 0; a < plan->array_count; a++) {
        const struct plan_array *array = &plan->arrays[a];
        if (!array->reference || array->origin == ARRAY_PART)
            continue;
        json_t *binding = binding_to_json(array);
        json_object_set_new(binding, "at", json_integer((json_int_t)small_bytes));
        bindings = bindings ? bindings : json_object();
        json_object_set_new(bindings, array->reference, binding);
        small_bytes += work_small_bytes(array);
    }
    for (const struct plan_graph *graph = plan->graphs; graph; graph = graph->next) {
        bindings = bindings ? bindings : json_object();
        json_object_set_new(bindings, graph->reference,
                            json_pack("{s:s, s:o, s:O}", "id", graph->id, "facts",
                                      graph_facts_to_json(&graph->facts), "indices",
                                      graph->indices));
    }
    char *list = bindings ? json_take_text(bindings) : text_duplicate("");
    *size = request_bytes + strlen(list) + 2;
    char *work = alloc_zeroed(1, *size);
    stpcpy((char *)mempcpy(work, request, request_bytes) + 1, list);
    free(list);
    return work;
}

struct packed_arrays {
    json_t *list;
    const char *bytes;
    size_t size;
};

static enum status find_packed(void *context, struct reference reference, struct plan_array *array,
                               struct error *err)
{
    const struct packed_arrays *packed = context;
    const json_t *entry = json_member(packed->list, array->reference);
    if (!entry)
        return FAIL(err, WQ_INTERNAL, "the task does not describe %.300s", reference.name);
    TRY(binding_from_json(entry, array, err));
    if (array->origin == ARRAY_FILE || !shape_is_small(&array->shape))
        return WQ_OK;
    size_t at = (size_t)json_integer_at(entry, "at");
    if (at > packed->size || shape_bytes(&array->shape) > packed->size - at)
        return FAIL(err, WQ_INTERNAL, "the task lacks the bytes of the array %s", array->id);
    array->bytes = alloc_copy(packed->bytes + at, shape_bytes(&array->shape));
    return WQ_OK;
}

static enum status find_packed_graph(void *context, struct reference reference,
                                     struct plan_graph *graph, struct error *err)
{
    const struct packed_arrays *packed = context;
    const json_t *entry = json_member(packed->list, graph->reference);
    if (!entry)
        return FAIL(err, WQ_INTERNAL, "the task does not describe the graph %.300s",
                    reference.name);
    text_copy(graph->id, sizeof graph->id, json_text_at(entry, "id"));
    json_object_update(graph->indices, json_member(entry, "indices"));
    return graph_facts_from_json(json_member(entry, "facts"), &graph->facts, err);
}

enum status work_unpack(const char *work, size_t size, const struct op *const *ops,
                        struct job_spec *spec, struct error *err)
{
    size_t request_bytes = strnlen(work, size);
    size_t list_at = min_u64(request_bytes + 1, size);
    size_t list_bytes = strnlen(work + list_at, size - list_at);
    size_t bytes_at = list_at + list_bytes + 1;
    if (bytes_at > size)
        return FAIL(err, WQ_INTERNAL, "the task is cut off");

    struct packed_arrays packed = {list_bytes ? json_loadb(work + list_at, list_bytes, 0, NULL)
                                              : NULL,
                                   work + bytes_at, size - bytes_at};
    struct catalogue catalogue = {
        .ops = ops, .find = find_packed, .find_graph = find_packed_graph, .context = &packed};
    enum status status = spec_parse(work, request_bytes, &catalogue, spec, err);
    json_decref(packed.list);
    return status;
}

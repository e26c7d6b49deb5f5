#include "proto/plan_graph.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/vertex_label.h"

enum status plan_graph_resolve(struct plan *plan, const struct catalogue *catalogue, json_t *input,
                               struct plan_step *step, struct error *err)
{
    struct reference reference;
    TRY(reference_from_graph(input, &reference, err));
    char *text = reference_text(reference);
    struct plan_graph **link = &plan->graphs;
    while (*link && strcmp((*link)->reference, text) != 0)
        link = &(*link)->next;
    bool is_new = !*link;
    if (is_new) {
        *link = NEW(struct plan_graph);
        **link = (struct plan_graph){.reference = text, .indices = json_object()};
    } else {
        free(text);
    }
    step->graph = *link;
    step->layout.graph = &step->graph->facts;
    step->layout.inputs[0] = (struct op_input_layout){0};
    step->layout.input_count = 0;
    if (!is_new)
        return WQ_OK;
    return reference_under(catalogue->find_graph(catalogue->context, reference, step->graph, err),
                           reference, err);
}

static enum status find_index(const struct catalogue *catalogue, struct plan_graph *graph,
                              const char *label, uint64_t *index, struct error *err)
{
    const json_t *known = json_object_get(graph->indices, label);
    *index = (uint64_t)json_integer_value(known);
    if (known)
        return WQ_OK;
    bool found = false;
    if (catalogue->find_vertex)
        TRY(catalogue->find_vertex(catalogue->context, graph, label, &found, index, err));
    if (!found)
        return FAIL(err, WQ_INVALID,
                    "'source' is '%.200s', and none of the graph's %" PRIu64
                    " vertices has that label",
                    label, graph->facts.vertices);
    json_object_set_new(graph->indices, label, json_integer((json_int_t)*index));
    return WQ_OK;
}

static enum status find_source(const struct catalogue *catalogue, struct plan_step *step,
                               struct error *err)
{
    char *label = NULL;
    if (vertex_label_from_json(step->layout.source_label, &label, err) != WQ_OK) {
        struct error cause = *err;
        return FAIL(err, cause.status, "'source' must name a vertex: %.400s", cause.message);
    }
    enum status status = find_index(catalogue, step->graph, label, &step->layout.source, err);
    free(label);
    return status;
}

static size_t find_part(struct plan *plan, const struct plan_graph *graph, enum graph_part part)
{
    for (size_t a = 0; a < plan->array_count; a++) {
        const struct plan_array *array = &plan->arrays[a];
        if (array->origin == ARRAY_PART && array->part == part && strcmp(array->id, graph->id) == 0)
            return a;
    }
    struct plan_array *array = APPEND(plan->arrays, plan->array_count);
    *array = (struct plan_array){.shape = graph_part_shape(&graph->facts, part),
                                 .origin = ARRAY_PART,
                                 .reference = text_duplicate(graph->reference),
                                 .graph = graph,
                                 .part = part};
    text_copy(array->id, sizeof array->id, graph->id);
    return plan->array_count - 1;
}

enum status plan_graph_complete(struct plan *plan, const struct catalogue *catalogue,
                                struct plan_step *step, struct error *err)
{
    if (step->layout.source_label)
        TRY(error_at_param(find_source(catalogue, step, err), err, "source"));
    for (size_t i = 0; i < step->layout.input_count; i++) {
        struct op_input_layout *input = &step->layout.inputs[i];
        step->inputs[i] = find_part(plan, step->graph, (enum graph_part)input->graph_part);
        input->dtype = plan->arrays[step->inputs[i]].shape.dtype;
    }
    return WQ_OK;
}

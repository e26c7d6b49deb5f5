#include "proto/plan.h"

#include <math.h>
#include <stdlib.h>

#include "proto/base.h"

size_t plan_step_leader(const struct plan_step *step)
{
    for (size_t o = 0; o < step->layout.output_count; o++)
        if (!step->layout.partial_bytes && !step->layout.summed[o])
            return step->output + o;
    size_t input = 0;
    while (step->layout.inputs[input].whole)
        input++;
    return step->inputs[input];
}

struct range plan_step_units(const struct plan *plan, const struct plan_step *step, int member,
                             int members)
{
    if (step->layout.split == SPLIT_NONE)
        return (struct range){0, 1};
    const struct shape *shape = &plan->arrays[plan_step_leader(step)].shape;
    struct range rows = shape_share_rows(shape, member, members);
    uint64_t per_row = step->layout.split == SPLIT_ELEMENTS ? shape_row_elements(shape) : 1;
    return (struct range){rows.first * per_row, rows.count * per_row};
}

uint64_t plan_unit_bytes(const struct plan_step *step, const struct shape *shape)
{
    uint64_t elements = step->layout.split == SPLIT_ELEMENTS ? 1 : shape_row_elements(shape);
    return elements * dtype_size(shape->dtype);
}

bool plan_input_is_whole(const struct plan_step *step, size_t input)
{
    return step->layout.split == SPLIT_NONE || step->layout.inputs[input].whole;
}

bool plan_input_is_awaited(const struct plan_step *step, size_t input)
{
    return plan_input_is_whole(step, input) || step->layout.inputs[input].at_once ||
           step->layout.solves;
}

bool plan_output_is_whole(const struct plan_step *step, size_t output)
{
    return step->layout.split == SPLIT_NONE || step->layout.partial_bytes ||
           step->op->takes_graph || step->layout.summed[output];
}

struct cost plan_step_cost(const struct plan *plan, const struct plan_step *step, uint64_t units)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < step->layout.input_count; i++) {
        const struct shape *shape = &plan->arrays[step->inputs[i]].shape;
        if (step->layout.inputs[i].bytes_per_unit > 0)
            bytes += (uint64_t)((double)units * step->layout.inputs[i].bytes_per_unit);
        else if (plan_input_is_whole(step, i))
            bytes += shape_bytes(shape);
        else
            bytes += units * plan_unit_bytes(step, shape);
    }
    const struct shape *output = &step->layout.outputs[0];
    if (step->layout.split == SPLIT_NONE)
        bytes += shape_bytes(output);
    else if (!step->layout.partial_bytes)
        bytes += units * plan_unit_bytes(step, output);
    return (struct cost){(double)bytes, (double)units * step->layout.flops_per_unit};
}

/* The rates are an H100's and its host's. */
#define DEVICE_BYTES_PER_S 3e12
#define DEVICE_FLOPS_PER_S 5e13
#define READ_BYTES_PER_S 1e10
#define WRITE_BYTES_PER_S 1.5e9
#define STEP_S 25e-6
#define GRID_WAIT_S 2e-6 /* An iteration ends with a wait for the whole grid. */
#define OUTPUT_FILE_S 5e-4
#define USER_STEP_S 1.0

double plan_weigh_reading(const struct plan_array *array)
{
    return array->origin == ARRAY_COMPUTED ? 0
                                           : (double)shape_bytes(&array->shape) / READ_BYTES_PER_S;
}

struct weight plan_weigh(const struct plan *plan)
{
    struct weight weight = {.launches_s = STEP_S * (double)plan->step_count};
    for (const struct plan_step *step = plan->steps; step < plan->steps + plan->step_count;
         step++) {
        struct cost cost = plan_step_cost(plan, step, plan_step_units(plan, step, 0, 1).count);
        if (step->op->user_code)
            weight.user_s += USER_STEP_S;
        else if (step->layout.solves)
            weight.kernels_s +=
                step->layout.most_iterations * (GRID_WAIT_S + cost.bytes / DEVICE_BYTES_PER_S);
        else
            weight.kernels_s +=
                fmax(cost.bytes / DEVICE_BYTES_PER_S, cost.flops / DEVICE_FLOPS_PER_S);
    }
    for (size_t a = 0; a < plan->array_count; a++)
        weight.files_s += plan_weigh_reading(&plan->arrays[a]);
    for (size_t o = 0; o < plan->output_count; o++) {
        const struct shape *shape = &plan->arrays[plan->outputs[o].array].shape;
        if (!shape_is_small(shape))
            weight.files_s += OUTPUT_FILE_S + (double)shape_bytes(shape) / WRITE_BYTES_PER_S;
    }
    return weight;
}

uint64_t plan_part_name(const char *graph_id, enum graph_part part)
{
    return hash_text(graph_id) + 1 + part;
}

uint64_t plan_array_name(const struct plan_array *array)
{
    if (array->origin == ARRAY_PART)
        return plan_part_name(array->id, array->part);
    return hash_text(array->origin == ARRAY_FILE ? array->file.path : array->id);
}

void plan_release(struct plan *plan)
{
    for (size_t i = 0; i < plan->array_count; i++) {
        free(plan->arrays[i].bytes);
        free(plan->arrays[i].reference);
        free(plan->arrays[i].file.path);
    }
    for (size_t i = 0; i < plan->step_count; i++)
        free(plan->steps[i].params);
    while (plan->graphs) {
        struct plan_graph *graph = plan->graphs;
        plan->graphs = graph->next;
        free(graph->reference);
        json_decref(graph->indices);
        free(graph);
    }
    free(plan->arrays);
    free(plan->steps);
    free(plan->outputs);
    json_decref(plan->request);
    *plan = (struct plan){0};
}

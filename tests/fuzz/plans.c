#include "tests/fuzz/plans.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/ops.h"
#include "kernels/ops/cuda/user_kernel.h"
#include "proto/values.h"
#include "proto/work.h"
#include "tests/fuzz/fuzz.h"

enum { VERTICES = 5 };

static enum status find(void *context, struct reference reference, struct plan_array *array,
                        struct error *err)
{
    (void)context;
    const char *dims = strchrnul(reference.name, '[');
    char *dtype = strndup(reference.name, (size_t)(dims - reference.name));
    enum status status = shape_from_text(dtype, dims, &array->shape, err);
    free(dtype);
    if (status != WQ_OK)
        return FAIL(err, WQ_NOT_FOUND, "there is no such data");
    text_copy(array->id, sizeof array->id, "stored");
    if (shape_is_small(&array->shape))
        array->bytes = alloc_zeroed(1, shape_bytes(&array->shape));
    return WQ_OK;
}

static enum status find_graph(void *context, struct reference reference, struct plan_graph *graph,
                              struct error *err)
{
    (void)context;
    (void)err;
    uint64_t traits = hash_text(reference.name);
    snprintf(graph->id, sizeof graph->id, "graph%d", (int)(traits % 16));
    graph->facts = (struct graph_facts){VERTICES, 7, 8, .weighted = traits & 1,
                                        .flaw_lines = {traits & 2, traits & 4, traits & 8}};
    return WQ_OK;
}

static enum status find_vertex(void *context, const struct plan_graph *graph, const char *label,
                               bool *found, uint64_t *index, struct error *err)
{
    (void)context;
    (void)err;
    *index = (uint64_t)(*label - '0');
    *found = *index < graph->facts.vertices && !label[1];
    return WQ_OK;
}

/* A worker cuts it so, and has no way to refuse the job by then. */
static void check_pieces(const struct user_kernel *whole)
{
    struct user_kernel *piece = NEW(struct user_kernel);
    struct error err;
    REQUIRE_OK(user_cut(whole, (struct range){0, 1}, piece, &err), &err);
    enum status status = user_cut(whole, whole->rows, piece, &err);
    if (status != WQ_OK) /* A size may not fit its argument's type. */
        fuzz_check_refusal(status, &err);
    free(piece);
}

static void check_step(const struct plan *plan, const struct plan_step *step)
{
    for (size_t i = 0; i < step->layout.input_count; i++) {
        REQUIRE(step->inputs[i] < step->output);
        REQUIRE(plan->arrays[step->inputs[i]].shape.dtype == step->layout.inputs[i].dtype);
    }
    REQUIRE(step->output + step->layout.output_count <= plan->array_count);
    uint64_t units = plan_step_units(plan, step, 0, 1).count;
    REQUIRE(range_end(plan_step_units(plan, step, plan->members - 1, plan->members)) == units);
    const struct user_kernel *user = step->op->user_code ? step->params : NULL;
    if (user && user->given.split && user->rows.count > 0)
        check_pieces(user);
}

/* A worker must come to the same plan from what it is sent. */
static void check_worker_agrees(struct job_text text, const struct plan *plan)
{
    size_t size = 0;
    char *packed = work_pack_text(text.bytes, text.size, plan, &size);
    size_t small_bytes = 0;
    for (size_t a = 0; a < plan->array_count; a++)
        small_bytes += work_small_bytes(&plan->arrays[a]);
    char *work = memcpy(alloc_zeroed(1, size + small_bytes), packed, size);
    struct job_spec spec = {0};
    struct error err;
    REQUIRE_OK(work_unpack(work, size + small_bytes, op_table, &spec, &err), &err);
    REQUIRE(spec.plan.step_count == plan->step_count && spec.plan.array_count == plan->array_count);
    for (size_t a = 0; a < plan->array_count; a++)
        REQUIRE(spec.plan.arrays[a].shape.dtype == plan->arrays[a].shape.dtype &&
                shape_same_dims(&spec.plan.arrays[a].shape, &plan->arrays[a].shape));
    spec_release(&spec);
    free(work);
    free(packed);
}

static void check_plan(const struct plan *plan)
{
    struct error err;
    for (size_t a = 0; a < plan->array_count; a++)
        REQUIRE_OK(shape_check(&plan->arrays[a].shape, &err), &err);
    for (size_t s = 0; s < plan->step_count; s++)
        check_step(plan, &plan->steps[s]);
    for (size_t o = 0; o < plan->output_count; o++) {
        /* Replies print the name as it stands. */
        const char *name = plan->outputs[o].name;
        REQUIRE(*name && !strpbrk(name, "\"\\\n") && plan->outputs[o].array < plan->array_count);
    }
    struct weight weight = plan_weigh(plan);
    REQUIRE(isfinite(weight.kernels_s + weight.files_s) && weight.kernels_s >= 0);
}

void fuzz_plan(void *context, struct job_text text, json_t *request)
{
    const struct catalogue catalogue = {op_table, find, find_graph, find_vertex, context};
    struct job_spec spec = {0};
    struct error err = {0};
    enum status status = spec_from_json(request, &catalogue, &spec, &err);
    if (status == WQ_OK) {
        check_plan(&spec.plan);
        check_worker_agrees(text, &spec.plan);
    } else {
        fuzz_check_refusal(status, &err);
    }
    spec_release(&spec);
}

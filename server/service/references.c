#include "server/service/references.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/json.h"
#include "proto/values.h"
#include "proto/work.h"
#include "server/store/folder.h"

/* Plans that each name other jobs must not pile up all their outputs. */
enum { MAX_SHARED_OFFERS = 16 };

struct search {
    const struct references *references;
    struct error dead_parent; /* Kept until all else is known to be right. */
};

static enum status need_database(const struct references *references, struct error *err)
{
    return references->database ? WQ_OK : FAIL(err, WQ_UNAVAILABLE, "the plan needs the database");
}

/* The caller releases `row`, after an error too. */
static enum status find_row(const struct references *references, const char *id, bool wants_graph,
                            struct data_row *row, struct error *err)
{
    TRY(need_database(references, err));
    TRY(data_table_get(references->database, references->owner, id, row, err));
    if (row->is_graph == wants_graph)
        return WQ_OK;
    if (wants_graph)
        return FAIL(err, WQ_INVALID,
                    "this input takes a graph, and the data %s is an array; upload the list of "
                    "edges with as=graph",
                    id);
    return FAIL(err, WQ_INVALID,
                "this input takes an array, and was given a graph; only an input called 'graph' "
                "of a built-in op takes that. To use a list of edges as a table, upload it "
                "without as=graph");
}

static enum status find_data(const struct references *references, const char *id,
                             struct plan_array *array, struct error *err)
{
    struct data_row row = {0};
    enum status status = find_row(references, id, false, &row, err);
    text_copy(array->id, sizeof array->id, row.id);
    array->shape = row.shape;
    array->bytes = row.bytes;
    row.bytes = NULL;
    data_row_release(&row);
    return status;
}

/* `outputs` is an object with a member for each. */
static enum status pick_output(json_t *outputs, struct reference reference, const json_t **output,
                               struct error *err)
{
    *output = reference.output ? json_object_get(outputs, reference.output) : NULL;
    if (*output)
        return WQ_OK;
    size_t count = 0;
    const char **names = alloc_zeroed(json_object_size(outputs) + 1, sizeof *names);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (outputs, name, value)
        names[count++] = name;
    int index = 0;
    enum status status = WQ_OK;
    if (count == 0)
        status = FAIL(err, WQ_INVALID, "job %s keeps no output", reference.name);
    else if (reference.output)
        status =
            error_under(names_pick(names, "output", reference.output, &index, err), err, "output");
    else if (count > 1)
        status = FAIL_AT(err, "output",
                         "job %s has %zu outputs, so 'output' must name one, such as '%s'",
                         reference.name, count, names[0]);
    *output = status == WQ_OK ? json_object_get(outputs, names[index]) : NULL;
    free(names);
    return status;
}

static enum status find_output(const struct references *references, struct reference reference,
                               enum job_state state, json_t *outputs, struct plan_array *array,
                               struct error *err)
{
    const json_t *output = NULL;
    TRY(pick_output(outputs, reference, &output, err));
    if (state == JOB_SUCCEEDED)
        return find_data(references, json_text_at(output, "data"), array, err);
    array->origin = ARRAY_PROMISED;
    text_copy(array->id, sizeof array->id, reference.name);
    return shape_from_text(json_text_at(output, "dtype"), json_text_at(output, "dims"),
                           &array->shape, err);
}

/* `*outputs` lies in `offers`. */
static enum status find_offer(const struct references *references, const char *id,
                              enum job_state *state, json_t **outputs, struct error *err)
{
    if (!json_member(references->offers, id)) {
        struct job_offer offer = {0};
        TRY(job_table_offer(references->database, references->owner, id, &offer, err));
        json_object_set_new(references->offers, id,
                            json_pack("{s:i, s:o*}", "state", offer.state, "outputs",
                                      json_loads(offer.outputs ? offer.outputs : "{}", 0, NULL)));
        free(offer.outputs);
    }
    *state = (enum job_state)json_integer_at(json_member(references->offers, id), "state");
    *outputs = json_member(json_member(references->offers, id), "outputs");
    return WQ_OK;
}

static enum status find_job(struct search *search, struct reference reference,
                            struct plan_array *array, struct error *err)
{
    const struct references *references = search->references;
    TRY(need_database(references, err));
    enum job_state state = JOB_QUEUED;
    json_t *outputs = NULL;
    TRY(find_offer(references, reference.name, &state, &outputs, err));
    bool is_dead = state == JOB_FAILED || state == JOB_CANCELLED;
    if (is_dead && search->dead_parent.status == WQ_OK)
        job_dependency_failed(reference.name, state, &search->dead_parent);
    /* One that failed before its shapes were known has promised nothing to check against. */
    return is_dead && json_object_size(outputs) == 0
               ? job_dependency_failed(reference.name, state, err)
               : find_output(references, reference, state, outputs, array, err);
}

static enum status find_binding(const struct references *references, struct reference reference,
                                const json_t **binding, struct error *err)
{
    char *key = reference_key(reference);
    *binding = json_member(references->files, key);
    free(key);
    if (!json_member(*binding, "error"))
        return WQ_OK;
    error_from_json(json_member(*binding, "error"), err);
    return error_status(err);
}

static enum status find_file(const struct references *references, struct reference reference,
                             struct plan_array *array, struct error *err)
{
    const json_t *binding = NULL;
    TRY(find_binding(references, reference, &binding, err));
    if (!json_member(binding, "path"))
        return find_data(references, json_text_at(binding, "id"), array, err);
    TRY(binding_from_json(binding, array, err));
    if (!allowed_paths_cover(&references->service->allowed_paths, array->file.path))
        return FAIL(err, WQ_BAD_INPUT, "%.300s is no longer under an --allow-path folder",
                    reference.name);
    return WQ_OK;
}

static enum status find(void *context, struct reference reference, struct plan_array *array,
                        struct error *err)
{
    struct search *search = context;
    if (reference.kind == REFERENCE_JOB)
        return find_job(search, reference, array, err);
    if (reference.kind == REFERENCE_PATH)
        return find_file(search->references, reference, array, err);
    return find_data(search->references, reference.name, array, err);
}

static enum status find_graph(void *context, struct reference reference, struct plan_graph *graph,
                              struct error *err)
{
    const struct references *references = ((struct search *)context)->references;
    const json_t *binding = NULL;
    if (reference.kind != REFERENCE_DATA)
        TRY(find_binding(references, reference, &binding, err));
    struct data_row row = {0};
    enum status status = find_row(
        references, binding ? json_text_at(binding, "id") : reference.name, true, &row, err);
    text_copy(graph->id, sizeof graph->id, row.id);
    graph->facts = row.facts;
    data_row_release(&row);
    return status;
}

static enum status find_vertex(void *context, const struct plan_graph *graph, const char *label,
                               bool *found, uint64_t *index, struct error *err)
{
    const struct references *references = ((struct search *)context)->references;
    struct data_row row = {.is_graph = true, .facts = graph->facts};
    text_copy(row.id, sizeof row.id, graph->id);
    int fd = -1;
    enum status status = folder_open(references->service->folder, &row, &fd, err);
    if (status == WQ_OK)
        status = graph_label_find(fd, &graph->facts, label, found, index, err);
    if (fd >= 0)
        close(fd);
    return status;
}

enum status references_plan(struct references *references, json_t *request, struct job_spec *spec,
                            struct error *err)
{
    struct search search = {.references = references};
    struct catalogue catalogue = {.ops = op_table,
                                  .find = find,
                                  .find_graph = find_graph,
                                  .find_vertex = find_vertex,
                                  .context = &search};
    enum status status = spec_from_json(request, &catalogue, spec, err);
    if (json_object_size(references->offers) > MAX_SHARED_OFFERS)
        json_object_clear(references->offers);
    TRY(status);
    spec->timeout_s = fmin(spec->timeout_s, references->service->settings.max_timeout_s);
    if (search.dead_parent.status != WQ_OK)
        *err = search.dead_parent;
    return search.dead_parent.status;
}

enum status references_plan_stored(struct references references, int64_t seq,
                                   struct job_request *request, struct job_spec *spec,
                                   struct error *err)
{
    json_t *json = NULL;
    TRY(job_table_request(references.database, seq, request, err));
    TRY(spec_load(request->body, request->body_bytes, &json, err));
    json_t *files = request->files ? json_loads(request->files, 0, NULL) : NULL;
    references.files = files;
    enum status status = references_plan(&references, json, spec, err);
    json_decref(files);
    json_decref(json);
    return status;
}

char *references_promise(const struct plan *plan)
{
    struct text text;
    FILE *out = text_open(&text);
    fputc('{', out);
    for (size_t o = 0; o < plan->output_count; o++) {
        const struct shape *shape = &plan->arrays[plan->outputs[o].array].shape;
        fprintf(out, "%s\"%s\":{\"dtype\":\"%s\",\"dims\":\"%s\"}", o ? "," : "",
                plan->outputs[o].name, dtype_names[shape->dtype], shape_format(shape).text);
    }
    fputc('}', out);
    return text_take(&text);
}

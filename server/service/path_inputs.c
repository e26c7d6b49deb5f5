#include "server/service/path_inputs.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "proto/path.h"
#include "proto/state.h"
#include "proto/work.h"
#include "server/formats/csv_cell.h"
#include "server/formats/json_edges.h"
#include "server/formats/warnings.h"
#include "server/service/room.h"
#include "server/store/folder.h"

/* One file, with one set of options. */
struct visit {
    struct import_options options;
    char *stamp; /* Of a graph's file, or NULL. */
    int fd;
    char copy_id[ID_SIZE];
    char *copy_path;
    struct import import;
    struct plan_array array;
};

static void print_column(FILE *out, const json_t *column)
{
    if (json_is_integer(column))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(column));
    else
        csv_cell_print_quoted(out, json_string_value(column));
}

/* As an upload's query spells them, which is as a row of CSV. */
static char *columns_to_text(const json_t *columns)
{
    if (json_is_string(columns))
        return text_duplicate(json_string_value(columns));
    struct text text;
    FILE *out = text_open(&text);
    if (json_is_integer(columns))
        print_column(out, columns);
    for (size_t i = 0; i < json_array_size(columns); i++) {
        fputs(i ? "," : "", out);
        print_column(out, json_array_get(columns, i));
    }
    return text_take(&text);
}

static enum status open_file(struct visit *visit, const struct service *service, const char *path,
                             struct error *err)
{
    TRY(allowed_paths_resolve(&service->allowed_paths, path, &visit->array.file.path, err));
    json_t *text = json_string(visit->array.file.path);
    json_decref(text);
    if (!text)
        return FAIL(err, WQ_INVALID, "%.300s leads to a name that is not UTF-8", path);
    if (path_open_resolved(visit->array.file.path, &visit->fd, err) != WQ_OK)
        return err->status = WQ_INVALID;
    return WQ_OK;
}

static enum status import_unchanged(struct visit *visit, struct error *err)
{
    struct stat before;
    struct stat after;
    if (fstat(visit->fd, &before) != 0)
        return FAIL_ERRNO(err, "examine %.300s", visit->array.file.path);
    TRY(import_read_only(visit->fd, (uint64_t)before.st_size, &visit->options, visit->copy_path,
                         &visit->import, err));
    if (!visit->import.converted)
        return WQ_OK;
    if (fstat(visit->fd, &after) != 0 || after.st_size != before.st_size ||
        after.st_ctim.tv_sec != before.st_ctim.tv_sec ||
        after.st_ctim.tv_nsec != before.st_ctim.tv_nsec)
        return FAIL(err, WQ_INVALID, "the file has changed while it was read");
    return WQ_OK;
}

static void keep_copy(struct path_inputs *inputs, struct visit *visit)
{
    struct data_row *copy = APPEND(inputs->copies.items, inputs->copies.count);
    *copy = (struct data_row){.shape = visit->import.shape,
                              .bytes = visit->import.bytes,
                              .created_us = clock_wall_us(),
                              .is_graph = visit->import.is_graph,
                              .facts = visit->import.graph,
                              .name = DATA_COPY};
    visit->import.bytes = NULL;
    text_copy(copy->id, sizeof copy->id, visit->copy_id);
    text_copy(visit->array.id, sizeof visit->array.id, visit->copy_id);
    visit->array.origin = ARRAY_STORED;
}

static json_t *bind_array(struct path_inputs *inputs, struct visit *visit)
{
    struct plan_array *array = &visit->array;
    array->shape = visit->import.shape;
    array->file.offset = visit->import.data_offset;
    array->file.header_hash = visit->import.header_hash;
    if (visit->import.converted)
        keep_copy(inputs, visit);
    json_t *binding = binding_to_json(array);
    json_t *warnings = json_array();
    warnings_add_of_file(warnings, array->file.path ? array->file.path : "graph",
                         visit->import.warnings);
    json_object_set_new(binding, "warnings", warnings);
    return binding;
}

static enum status bind_file(struct path_inputs *inputs, struct visit *visit, json_t **binding,
                             struct error *err)
{
    enum status status = import_unchanged(visit, err);
    if (status == WQ_OK) {
        *binding = bind_array(inputs, visit);
        return WQ_OK;
    }
    unlink(visit->copy_path);
    if (status_http(status) >= 500 || status == WQ_QUOTA)
        return status;
    struct error failure;
    error_set(&failure, WQ_BAD_INPUT, "%.200s: %s", visit->array.file.path, err->message);
    *binding = json_pack("{s:o}", "error", error_to_json(&failure));
    return WQ_OK;
}

static enum status bind_graph_file(struct path_inputs *inputs, struct visit *visit,
                                   json_t **binding, struct error *err)
{
    if (!known_graphs_claim(visit->stamp, inputs, binding)) {
        inputs->awaited = text_duplicate(visit->stamp);
        return FAIL(err, WQ_UNAVAILABLE, "the file is being converted");
    }
    if (*binding) {
        text_copy(APPEND(inputs->reused.items, inputs->reused.count)->id, ID_SIZE,
                  json_text_at(*binding, "id"));
        return WQ_OK;
    }
    enum status status = bind_file(inputs, visit, binding, err);
    if (!inputs->claimed)
        inputs->claimed = json_object();
    json_object_set_nocheck(inputs->claimed, visit->stamp, *binding ? *binding : json_null());
    return status;
}

/* They are part of the request, so what is wrong with them is a refusal. */
static enum status bind_edges(struct path_inputs *inputs, struct visit *visit, const json_t *edges,
                              json_t **binding, struct error *err)
{
    enum status status =
        json_edges_import(edges, visit->options, visit->copy_path, &visit->import, err);
    if (status == WQ_OK)
        *binding = bind_array(inputs, visit);
    else
        unlink(visit->copy_path);
    return status;
}

static enum status bind_path(struct path_inputs *inputs, const struct asker *asker,
                             struct visit *visit, struct reference reference, json_t **binding,
                             struct error *err)
{
    TRY(open_file(visit, asker->service, reference.name, err));
    if (reference.wants_graph) {
        char *key = reference_key(reference);
        visit->stamp = known_graphs_stamp(visit->fd, asker->owner, key);
        free(key);
    }
    return (visit->stamp ? bind_graph_file : bind_file)(inputs, visit, binding, err);
}

static enum status examine(struct path_inputs *inputs, const struct asker *asker,
                           int64_t quota_bytes, struct reference reference, json_t **binding,
                           struct error *err)
{
    char *columns = reference.columns ? columns_to_text(reference.columns) : NULL;
    struct visit visit = {.options = {.has_dtype = reference.has_dtype,
                                      .dtype = reference.dtype,
                                      .columns = columns,
                                      .as = reference.wants_graph ? AS_GRAPH : AS_ANY,
                                      .has_directed = reference.undirected},
                          .fd = -1,
                          .array = {.origin = ARRAY_FILE}};
    room_limit_import(&visit.options, asker->service, quota_bytes);
    id_generate(visit.copy_id);
    visit.copy_path = state_upload_path(asker->service->folder, visit.copy_id, 0);
    enum status status = reference.edges
                             ? bind_edges(inputs, &visit, reference.edges, binding, err)
                             : bind_path(inputs, asker, &visit, reference, binding, err);
    if (visit.fd >= 0)
        close(visit.fd);
    free(columns);
    free(visit.stamp);
    free(visit.copy_path);
    free(visit.array.file.path);
    free(visit.import.bytes);
    json_decref(visit.import.warnings);
    return room_explain_import(status, err);
}

enum status path_inputs_bind(struct path_inputs *inputs, const struct asker *asker,
                             int64_t quota_bytes, struct reference reference, json_t *files,
                             struct error *err)
{
    if (!inputs->bindings)
        inputs->bindings = json_object();
    char *key = reference_key(reference);
    json_t *binding = json_incref(json_member(inputs->bindings, key));
    enum status status =
        binding ? WQ_OK : examine(inputs, asker, quota_bytes, reference, &binding, err);
    if (status == WQ_OK) {
        json_object_set(inputs->bindings, key, binding);
        json_object_set_new(files, key, binding);
    }
    free(key);
    return status;
}

static void end_claims(struct path_inputs *inputs, bool committed)
{
    const char *stamp = NULL;
    json_t *binding = NULL;
    json_object_foreach (inputs->claimed, stamp, binding) {
        if (committed && json_member(binding, "id"))
            known_graphs_note(stamp, binding);
        known_graphs_unclaim(stamp, inputs);
    }
}

/* One that waits holds no claim, so two can never wait for each other. */
void path_inputs_await(struct path_inputs *inputs, struct graph_waiter *waiter)
{
    char *stamp = inputs->awaited;
    inputs->awaited = NULL;
    end_claims(inputs, false);
    known_graphs_await(stamp, waiter);
    free(stamp);
}

static void forget_graph(struct path_inputs *inputs, const char *id)
{
    const char *key = NULL;
    json_t *binding = NULL;
    known_graphs_forget(id);
    json_object_foreach (inputs->bindings, key, binding)
        if (strcmp(json_text_at(binding, "id"), id) == 0)
            json_object_set_new(inputs->bindings, key, json_null());
}

void path_inputs_forget_stale(struct path_inputs *inputs)
{
    size_t kept = 0;
    for (size_t i = 0; i < inputs->reused.count; i++) {
        if (inputs->reused.items[i].is_gone)
            forget_graph(inputs, inputs->reused.items[i].id);
        else
            inputs->reused.items[kept++] = inputs->reused.items[i];
    }
    inputs->reused.count = kept;
    inputs->is_stale = false;
}

char *path_inputs_warnings(json_t *files)
{
    if (!files)
        return NULL;
    json_t *warnings = json_array();
    const char *key = NULL;
    json_t *binding = NULL;
    json_object_foreach (files, key, binding)
        json_array_extend(warnings, json_member(binding, "warnings"));
    return json_take_text(warnings);
}

enum status path_inputs_check(struct path_inputs *inputs, struct database *database,
                              const struct asker *asker, struct error *err)
{
    inputs->is_stale = false;
    for (size_t i = 0; i < inputs->reused.count; i++) {
        struct data_row *reused = &inputs->reused.items[i];
        struct data_row row = {0};
        enum status status = data_table_get(database, asker->owner, reused->id, &row, err);
        data_row_release(&row);
        reused->is_gone = status == WQ_NOT_FOUND;
        inputs->is_stale |= reused->is_gone;
        if (!reused->is_gone)
            TRY(status);
    }
    return WQ_OK;
}

enum status path_inputs_store(struct path_inputs *inputs, struct database *database,
                              const struct asker *asker, struct error *err)
{
    for (size_t i = 0; i < inputs->copies.count; i++) {
        struct data_row *copy = &inputs->copies.items[i];
        char *path = state_upload_path(asker->service->folder, copy->id, 0);
        enum status status =
            folder_adopt_unsynced(asker->service->folder, database, asker->owner, copy, path, err);
        free(path);
        TRY(status);
    }
    return folder_sync_adopted(asker->service->folder, inputs->copies.items, inputs->copies.count,
                               err);
}

enum status path_inputs_prune(struct path_inputs *inputs, struct database *database,
                              struct error *err)
{
    return data_table_collect(database, &inputs->copies, err);
}

void path_inputs_release(struct path_inputs *inputs, const struct service *service, bool committed)
{
    for (size_t i = 0; i < inputs->copies.count; i++) {
        const struct data_row *copy = &inputs->copies.items[i];
        folder_discard(service->loop, state_upload_path(service->folder, copy->id, 0));
        if (!committed || copy->is_gone)
            folder_discard(service->loop, folder_path_of(service->folder, copy));
    }
    end_claims(inputs, committed);
    json_decref(inputs->claimed);
    data_rows_release(&inputs->copies);
    data_rows_release(&inputs->reused);
    json_decref(inputs->bindings);
    *inputs = (struct path_inputs){0};
}

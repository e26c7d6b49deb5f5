#include "server/service/path_inputs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/json.h"
#include "proto/path.h"
#include "proto/state.h"
#include "proto/work.h"
#include "server/formats/import.h"
#include "server/store/folder.h"

static void bind_copy(struct path_inputs *inputs, const char *id, struct import *import,
                      struct plan_array *array)
{
    struct data_row *copy = APPEND(inputs->copies.items, inputs->copies.count);
    *copy = (struct data_row){.shape = import->shape,
                              .bytes = import->bytes,
                              .created_us = clock_wall_us(),
                              .name = "copy"};
    import->bytes = NULL;
    text_copy(copy->id, sizeof copy->id, id);
    text_copy(array->id, sizeof array->id, id);
    array->origin = ARRAY_STORED;
}

static enum status read_file(struct path_inputs *inputs, const struct service *service, int fd,
                             struct plan_array *array, struct error *err)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return FAIL_ERRNO(err, "examine %.300s", array->file.path);
    char id[sizeof array->id];
    id_generate(id);
    char *spare_path = state_incoming_path(service->folder, id, 0);
    struct import import;
    enum status status = import_read_only(fd, (uint64_t)file.st_size, &(struct import_options){0},
                                          spare_path, &import, err);
    array->shape = import.shape;
    array->file.offset = import.data_offset;
    array->file.header_hash = import.header_hash;
    if (status == WQ_OK && import.converted)
        bind_copy(inputs, id, &import, array);
    else if (import.converted)
        unlink(spare_path);
    free(spare_path);
    free(import.bytes);
    json_decref(import.warnings);
    if (status == WQ_OK || status_http(status) >= 500)
        return status;
    struct error cause = *err;
    return FAIL(err, WQ_BAD_INPUT, "%.200s: %.300s", array->file.path, cause.message);
}

static enum status examine(struct path_inputs *inputs, const struct service *service,
                           const char *path, struct plan_array *array, struct error *err)
{
    TRY(allowed_paths_resolve(&service->allowed_paths, path, &array->file.path, err));
    json_t *text = json_string(array->file.path);
    json_decref(text);
    if (!text)
        return FAIL(err, WQ_INVALID, "%.300s leads to a name that is not UTF-8", path);
    int fd = -1;
    enum status status = path_open_resolved(array->file.path, &fd, err);
    if (status == WQ_OK)
        status = read_file(inputs, service, fd, array, err);
    else
        status = err->status = WQ_INVALID;
    if (fd >= 0)
        close(fd);
    return status;
}

enum status path_inputs_examine(struct path_inputs *inputs, const struct service *service,
                                const char *path, struct error *err)
{
    if (!inputs->bindings)
        inputs->bindings = json_object();
    if (json_object_get(inputs->bindings, path))
        return WQ_OK;
    struct plan_array array = {.origin = ARRAY_FILE};
    enum status status = examine(inputs, service, path, &array, err);
    if (status == WQ_OK)
        json_object_set_new(inputs->bindings, path, binding_to_json(&array));
    else if (status == WQ_BAD_INPUT)
        json_object_set_new(inputs->bindings, path,
                            json_pack("{s:o}", "error", error_to_json(err)));
    free(array.file.path);
    return status == WQ_BAD_INPUT ? WQ_OK : status;
}

enum status path_inputs_store(struct path_inputs *inputs, struct database *database,
                              const struct asker *asker, struct error *err)
{
    for (size_t i = 0; i < inputs->copies.count; i++) {
        struct data_row *copy = &inputs->copies.items[i];
        char *path = state_incoming_path(asker->service->folder, copy->id, 0);
        enum status status =
            folder_adopt(asker->service->folder, database, asker->owner, copy, path, err);
        free(path);
        TRY(status);
    }
    return WQ_OK;
}

enum status path_inputs_prune(struct path_inputs *inputs, struct database *database,
                              struct error *err)
{
    for (size_t i = 0; i < inputs->copies.count; i++) {
        struct data_row *copy = &inputs->copies.items[i];
        enum status status = data_table_check_unused(database, copy->id, err);
        copy->seq = status == WQ_CONFLICT;
        if (status != WQ_CONFLICT) {
            TRY(status);
            TRY(data_table_delete(database, copy->id, err));
        }
    }
    return WQ_OK;
}

void path_inputs_release(struct path_inputs *inputs, const struct service *service, bool committed)
{
    for (size_t i = 0; i < inputs->copies.count; i++) {
        const struct data_row *copy = &inputs->copies.items[i];
        folder_discard(service->loop, state_incoming_path(service->folder, copy->id, 0));
        if (!committed || !copy->seq)
            folder_discard(service->loop, state_array_path(service->folder, copy->id));
    }
    data_rows_release(&inputs->copies);
    json_decref(inputs->bindings);
    inputs->bindings = NULL;
}

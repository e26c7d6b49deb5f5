#include "proto/work.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/values.h"

char *work_pack(const char *request, size_t request_bytes, const struct plan *plan, size_t *size)
{
    json_t *stored = json_object();
    struct text small;
    text_open(&small);
    for (size_t i = 0; i < plan->array_count; i++) {
        const struct plan_array *array = &plan->arrays[i];
        if (array->origin != ARRAY_STORED)
            continue;
        json_object_set_new(stored, array->id,
                            json_pack("{s:s, s:s, s:I}", "dtype", dtype_names[array->shape.dtype],
                                      "dims", shape_format(&array->shape).text, "at",
                                      (json_int_t)ftell(small.file)));
        if (array->bytes)
            fwrite(array->bytes, 1, shape_bytes(&array->shape), small.file);
    }
    char *list = json_take_text(stored);
    char *bytes = text_take(&small);

    struct text work;
    FILE *out = text_open(&work);
    fwrite(request, 1, request_bytes, out);
    fprintf(out, "%c%s%c", 0, list, 0);
    fwrite(bytes, 1, small.length, out);
    free(list);
    free(bytes);
    char *packed = text_take(&work);
    *size = work.length;
    return packed;
}

struct packed_arrays {
    json_t *list;
    const char *bytes;
    size_t size;
};

static enum status find_packed(void *context, const char *id, struct plan_array *array,
                               struct error *err)
{
    const struct packed_arrays *packed = context;
    const json_t *entry = json_member(packed->list, id);
    if (!entry)
        return FAIL(err, WQ_INTERNAL, "the task does not describe the array %s", id);
    TRY(shape_from_text(json_text_at(entry, "dtype"), json_text_at(entry, "dims"), &array->shape,
                        err));
    if (!shape_is_small(&array->shape))
        return WQ_OK;
    size_t at = (size_t)json_integer_at(entry, "at");
    if (at > packed->size || shape_bytes(&array->shape) > packed->size - at)
        return FAIL(err, WQ_INTERNAL, "the task lacks the bytes of the array %s", id);
    array->bytes = alloc_copy(packed->bytes + at, shape_bytes(&array->shape));
    return WQ_OK;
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

    struct packed_arrays packed = {json_loadb(work + list_at, list_bytes, 0, NULL), work + bytes_at,
                                   size - bytes_at};
    struct catalogue catalogue = {.ops = ops, .find = find_packed, .context = &packed};
    enum status status = spec_parse(work, request_bytes, &catalogue, spec, err);
    json_decref(packed.list);
    return status;
}

/* How the parameters refer to arrays and to their sizes. */
#include "kernels/ops/cuda/spec.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/names.h"
#include "proto/values.h"

static const char *const roles[] = {"input", "output", "input or output"};

enum status user_find_array(const struct user_kernel *user, enum array_role role, const char *name,
                            int *array, struct error *err)
{
    int first = role == ROLE_OUTPUT ? user->input_count : 0;
    int end = role == ROLE_INPUT ? user->input_count : user->array_count;
    const char *last_first[USER_MAX_ARRAYS + 1] = {0};
    for (int i = first; i < end; i++)
        last_first[end - 1 - i] = user->names[i];
    int index = 0;
    TRY(names_pick(last_first, roles[role], name, &index, err));
    *array = end - 1 - index;
    return WQ_OK;
}

enum status user_pick_array(const struct user_kernel *user, enum array_role role,
                            const json_t *name, int *array, struct error *err)
{
    if (!json_is_string(name))
        return FAIL(err, WQ_INVALID, "expected the name of an %s, not %s", roles[role],
                    json_kind(name));
    return user_find_array(user, role, json_string_value(name), array, err);
}

static enum status size_from_text(const struct user_kernel *user, const char *text, uint64_t *size,
                                  struct error *err)
{
    if (strcmp(text, "$first_row") == 0) {
        *size = user->rows.first;
        return WQ_OK;
    }
    char name[NAME_SIZE] = "";
    char digits[4] = "";
    int size_end = 0;
    int axis_end = 0;
    sscanf(text, "$%63[^.].size%n", name, &size_end);
    sscanf(text, "$%63[^.].shape[%3[0-9]]%n", name, digits, &axis_end);
    if (text[size_end] && text[axis_end])
        return FAIL(err, WQ_INVALID,
                    "'%.64s' is neither like \"$x.size\" nor like \"$x.shape[1]\", nor is it "
                    "\"$first_row\"; there is no arithmetic",
                    text);
    int array = 0;
    TRY(user_find_array(user, ROLE_ANY, name, &array, err));
    const struct shape *shape = &user->shapes[array];
    long axis = strtol(digits, NULL, 10);
    if (axis_end && axis >= shape->ndim)
        return FAIL(err, WQ_INVALID, "'%s' has shape %s, and so no axis %ld", name,
                    shape_format(shape).text, axis);
    *size = axis_end ? shape->dims[axis] : shape_elements(shape);
    return WQ_OK;
}

bool user_names_a_size(const json_t *json)
{
    return json_is_string(json) && *json_string_value(json) == '$';
}

enum status user_number(const struct user_kernel *user, const json_t *json, struct number *number,
                        struct error *err)
{
    if (!user_names_a_size(json))
        return number_from_json(json, number, err);
    number->kind = KIND_UNSIGNED;
    return size_from_text(user, json_string_value(json), &number->value.uint, err);
}

static enum status append_extent(const struct user_kernel *user, json_t *json, json_t *extents,
                                 struct error *err)
{
    uint64_t size = 0;
    if (user_names_a_size(json))
        TRY(size_from_text(user, json_string_value(json), &size, err));
    json_array_append_new(extents, user_names_a_size(json) ? json_integer((json_int_t)size)
                                                           : json_incref(json));
    return WQ_OK;
}

enum status user_dims(const struct user_kernel *user, json_t *json, struct shape *shape,
                      struct error *err)
{
    json_t *extents = json_array();
    enum status status = json_is_array(json) ? WQ_OK : append_extent(user, json, extents, err);
    for (size_t i = 0; i < json_array_size(json) && status == WQ_OK; i++)
        status =
            error_under_index(append_extent(user, json_array_get(json, i), extents, err), err, i);
    if (status == WQ_OK)
        status =
            dims_from_json(json_is_array(json) ? extents : json_array_get(extents, 0), shape, err);
    json_decref(extents);
    return status;
}

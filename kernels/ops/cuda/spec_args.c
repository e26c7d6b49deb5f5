/* Turns `args` into a flat list of values, with a struct's fields laid out as C++ would. */
#include "kernels/ops/cuda/spec.h"

#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "proto/names.h"

enum { MAX_STRUCT_DEPTH = 8, TEXTURE_MAX_SIDE = 65000, TEXTURE_PITCH_BYTES = 128 };

struct parser {
    struct user_kernel *user;
    struct op_layout *layout;
    int depth;
};

struct extent {
    size_t bytes, alignment;
    bool is_struct;
};

static enum status check_texture(const char *name, const struct shape *shape, bool linear,
                                 struct error *err)
{
    uint64_t channels = shape->ndim == 3 ? shape->dims[2] : 1;
    if (shape->ndim < 2 || shape->ndim > 3 || (channels != 1 && channels != 2 && channels != 4) ||
        shape_elements(shape) == 0 || max_u64(shape->dims[0], shape->dims[1]) > TEXTURE_MAX_SIDE)
        return FAIL(err, WQ_INVALID,
                    "a texture is height x width, with 1 to %d on a side and 1, 2 or 4 channels; "
                    "'%s' has shape %s",
                    TEXTURE_MAX_SIDE, name, shape_format(shape).text);
    if (dtype_size(shape->dtype) == 8 || shape->dtype == DTYPE_BFLOAT16 ||
        shape->dtype == DTYPE_BOOL)
        return FAIL(
            err, WQ_INVALID,
            "'%s' is %s, which a texture cannot hold; give it as float32, or add a cast step", name,
            dtype_names[shape->dtype]);
    if (linear && dtype_size(shape->dtype) == 4 && shape->dtype != DTYPE_FLOAT32)
        return FAIL(err, WQ_INVALID,
                    "a texture of %s cannot be interpolated; use \"filter\": \"point\"",
                    dtype_names[shape->dtype]);
    return WQ_OK;
}

static enum status parse_texture(struct parser *parser, json_t *json, struct user_value *value,
                                 struct error *err)
{
    struct texture {
        const char *input;
        int filter;
    } texture = {0};
    static const char *const filters[] = {"linear", "point", NULL};
    static const struct param fields[] = {
        {"texture", PARAM_TEXT, .offset = offsetof(struct texture, input)},
        {"filter", PARAM_CHOICE, .offset = offsetof(struct texture, filter), .optional = true,
         .choices = filters},
        {0},
    };
    TRY(params_parse(fields, "field", NULL, json, &texture, err));
    TRY(error_under(user_find_array(parser->user, ROLE_INPUT, texture.input, &value->array, err),
                    err, "texture"));
    const struct shape *shape = &parser->user->shapes[value->array];
    value->kind = VALUE_TEXTURE;
    value->linear = texture.filter == 0;
    TRY(error_under(check_texture(texture.input, shape, value->linear, err), err, "texture"));

    value->pitch_bytes =
        round_up_u64(shape_row_elements(shape) * dtype_size(shape->dtype), TEXTURE_PITCH_BYTES);
    value->scratch_offset = parser->layout->scratch_bytes;
    parser->layout->scratch_bytes += value->pitch_bytes * shape_rows(shape) + TEXTURE_ALIGNMENT;
    return WQ_OK;
}

static bool names_an_array(const struct user_kernel *user, const json_t *json)
{
    const char *text = json_string_value(json);
    struct number number;
    struct error not_a_number;
    return text && *text != '$' &&
           (names_find(user->names, text) >= 0 ||
            number_from_json(json, &number, &not_a_number) != WQ_OK);
}

static enum status parse_value(struct parser *parser, json_t *json, struct user_value *value,
                               struct error *err)
{
    struct user_kernel *user = parser->user;
    if (names_an_array(user, json)) {
        value->kind = VALUE_ARRAY;
        TRY(user_pick_array(user, ROLE_ANY, json, &value->array, err));
        if (value->array < user->input_count)
            parser->layout->inputs[value->array].exposed = true;
        return WQ_OK;
    }
    if (!json_is_object(json) && parser->depth == 0)
        return user_number(user, json, &value->number, err);
    if (json_object_get(json, "texture"))
        return parse_texture(parser, json, value, err);
    return FAIL(err, WQ_INVALID,
                "expected %san array's name, a typed number such as {\"float32\": 2.5}, "
                "{\"struct\": [...]} or {\"texture\": INPUT}",
                parser->depth == 0 ? "a number, " : "");
}

static enum status new_value(struct user_kernel *user, struct user_value **value, struct error *err)
{
    if (user->value_count == USER_MAX_VALUES)
        return FAIL(err, WQ_INVALID, "the arguments may hold at most %d values", USER_MAX_VALUES);
    *value = &user->values[user->value_count++];
    (*value)->arg = user->arg_count;
    return WQ_OK;
}

/* That of CUDA's float2, float3 and float4. */
static size_t vector_alignment(enum dtype dtype, size_t lanes)
{
    return lanes == 3 ? dtype_size(dtype) : min_u64(lanes * dtype_size(dtype), 16);
}

/* One number, or a list that is a vector. */
static enum status add_typed(struct user_kernel *user, const char *type, const json_t *json,
                             struct extent *extent, struct error *err)
{
    int dtype = 0;
    TRY(names_pick(dtype_names, "type", type, &dtype, err));
    size_t lanes = json_is_array(json) ? json_array_size(json) : 1;
    if (lanes < 1 || lanes > 4)
        return FAIL(err, WQ_INVALID, "a vector has 1 to 4 numbers, not %zu", lanes);
    size_t size = dtype_size((enum dtype)dtype);
    for (size_t lane = 0; lane < lanes; lane++) {
        struct user_value *value = NULL;
        union scalar fitted;
        TRY(new_value(user, &value, err));
        *value =
            (struct user_value){VALUE_TYPED, value->arg, lane * size, .dtype = (enum dtype)dtype};
        TRY(user_number(user, json_is_array(json) ? json_array_get(json, lane) : json,
                        &value->number, err));
        TRY(number_fit(value->number, value->dtype, &fitted, err));
    }
    *extent = (struct extent){lanes * size, vector_alignment((enum dtype)dtype, lanes),
                              json_is_array(json)};
    return WQ_OK;
}

/* The compiler does not tell us a struct's fields, so this must not be left to a guess. */
static enum status check_is_no_vector(const struct user_kernel *user, size_t first, size_t offset,
                                      struct error *err)
{
    const struct user_value *values = &user->values[first];
    size_t lanes = user->value_count - first;
    for (size_t lane = 0; lane < lanes; lane++)
        if (values[lane].kind != VALUE_TYPED || values[lane].dtype != values->dtype)
            return WQ_OK;
    if ((lanes != 2 && lanes != 4) || offset % vector_alignment(values->dtype, lanes) == 0)
        return WQ_OK;
    return FAIL(err, WQ_INVALID,
                "a vector such as float%zu would lie elsewhere than a plain struct; give a vector "
                "as {\"%s\": [...]}, or a plain struct's numbers as fields of the outer one",
                lanes, dtype_names[values->dtype]);
}

static enum status add_item(struct parser *parser, json_t *json, struct extent *extent,
                            struct error *err);

static enum status add_field(struct parser *parser, json_t *json, struct extent *whole,
                             struct error *err)
{
    struct user_kernel *user = parser->user;
    size_t first = user->value_count;
    struct extent field;
    TRY(add_item(parser, json, &field, err));
    size_t offset = round_up_u64(whole->bytes, field.alignment);
    TRY(check_is_no_vector(user, first, offset, err));
    for (size_t v = first; v < user->value_count; v++)
        user->values[v].offset += offset;
    whole->bytes = offset + field.bytes;
    whole->alignment = max_u64(whole->alignment, field.alignment);
    return WQ_OK;
}

static enum status add_fields(struct parser *parser, const json_t *fields, struct extent *extent,
                              struct error *err)
{
    if (!json_is_array(fields) || ++parser->depth > MAX_STRUCT_DEPTH)
        return FAIL(err, WQ_INVALID, "a struct is a list of fields, nested at most %d deep",
                    MAX_STRUCT_DEPTH);
    *extent = (struct extent){0, 1, true};
    for (size_t i = 0; i < json_array_size(fields); i++)
        TRY(error_under_index(add_field(parser, json_array_get(fields, i), extent, err), err, i));
    extent->bytes = round_up_u64(max_u64(extent->bytes, 1), extent->alignment);
    parser->depth--;
    return WQ_OK;
}

static enum status add_item(struct parser *parser, json_t *json, struct extent *extent,
                            struct error *err)
{
    const char *key =
        json_object_size(json) == 1 ? json_object_iter_key(json_object_iter(json)) : NULL;
    if (key && strcmp(key, "struct") == 0)
        return error_under(add_fields(parser, json_object_get(json, key), extent, err), err, key);
    if (key && strcmp(key, "texture") != 0)
        return error_under(add_typed(parser->user, key, json_object_get(json, key), extent, err),
                           err, key);
    struct user_value *value = NULL;
    TRY(new_value(parser->user, &value, err));
    TRY(parse_value(parser, json, value, err));
    *extent = (struct extent){value->kind == VALUE_NUMBER ? 0 : sizeof(uint64_t), sizeof(uint64_t),
                              false};
    return WQ_OK;
}

enum status user_parse_args(struct user_kernel *user, struct op_layout *layout, struct error *err)
{
    size_t count = json_array_size(user->given.args);
    if (count > USER_MAX_ARGS)
        return FAIL_AT(err, "args", "there are %zu args; at most %d are allowed", count,
                       USER_MAX_ARGS);
    struct parser parser = {user, layout, 0};
    for (; user->arg_count < count; user->arg_count++) {
        json_t *json = json_array_get(user->given.args, user->arg_count);
        size_t first = user->value_count;
        struct extent extent;
        TRY(error_under(
            error_under_index(add_item(&parser, json, &extent, err), err, user->arg_count), err,
            "args"));
        user->args[user->arg_count] = (struct user_arg){extent.is_struct, first, extent.bytes};
    }
    return WQ_OK;
}

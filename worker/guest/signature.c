#include "worker/guest/signature.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/element.h"
#include "proto/json.h"
#include "proto/names.h"
#include "worker/guest/c_type.h"

#define MISFIT(err, ...) FAIL(err, WQ_BAD_LAUNCH, __VA_ARGS__)

struct parameter {
    bool typed; /* PTX has only the next two. */
    size_t bytes;
    char kind;
    struct c_type type;
    char spelt[96];
};

static struct parameter parameter_from(const json_t *json)
{
    struct parameter param = {.typed = json_member(json, "type") != NULL,
                              .bytes = (size_t)json_integer_at(json, "bytes"),

                              .kind = *json_text_at(json, "kind"),
                              .type = c_type_parse(json_text_at(json, "type"))};
    if (param.typed)
        text_copy(param.spelt, sizeof param.spelt, json_text_at(json, "type"));
    else if (param.kind == 'a')
        snprintf(param.spelt, sizeof param.spelt, ".b8[%zu]", param.bytes);
    else
        snprintf(param.spelt, sizeof param.spelt, ".%c%zu", param.kind, 8 * param.bytes);
    return param;
}

static enum status check_elements(struct c_type type, const struct user_kernel *user, int array,
                                  struct error *err)
{
    enum dtype dtype = user->shapes[array].dtype;
    if (c_type_holds(type, dtype))
        return WQ_OK;
    return MISFIT(err, "'%s' is %s, not %s; %s", user->names[array], dtype_names[dtype],
                  dtype_names[type.dtype],
                  array >= user->input_count ? "give the output that dtype"
                                             : "give plain values a type with {\"values\": ..., "
                                               "\"dtype\": ...}, or add a cast step");
}

static bool could_be_handle(const struct parameter *param)
{
    return param->bytes == 8 && strchr("usb", param->kind);
}

static bool is_texture_handle(const struct parameter *param)
{
    return param->typed ? strcmp(param->spelt, "unsigned long long") == 0 : could_be_handle(param);
}

static enum status check_array(const struct parameter *param, const struct user_kernel *user,
                               int array, struct error *err)
{
    if (param->typed ? param->type.pointers == 0 : !could_be_handle(param))
        return MISFIT(err, "that is no pointer, and '%s' is an array%s", user->names[array],
                      is_texture_handle(param) ? "; a texture is given as {\"texture\": INPUT}"
                                               : "");
    if (param->type.pointers > 1)
        return MISFIT(err, "'%s' is a flat array, and holds no pointers", user->names[array]);
    return check_elements(param->type, user, array, err);
}

static enum status check_struct(const struct parameter *param, const struct user_arg *arg,
                                struct error *err)
{
    if (param->type.pointers > 0 || (param->type.known && !param->type.vector))
        return MISFIT(err, "that is no struct");
    if (arg->bytes != param->bytes)
        return MISFIT(err, "that has %zu bytes, and the fields given come to %zu", param->bytes,
                      arg->bytes);
    return WQ_OK;
}

/* A type that we do not know, and that travels in a register, is an enum. */
static enum dtype enum_dtype(const struct parameter *param, struct number number)
{
    enum dtype_kind kind =
        scalar_to_real(number.kind, number.value) < 0 ? KIND_SIGNED : KIND_UNSIGNED;
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (dtype_kind(dtype) == kind && dtype_size(dtype) == param->bytes)
            return dtype;
    return DTYPE_INT8;
}

static bool takes_typed(const struct parameter *param, enum dtype dtype)
{
    if (param->type.known)
        return c_type_holds(param->type, dtype);
    bool real = dtype_kind(dtype) == KIND_FLOAT;
    /* PTX has no 16-bit float parameters: they travel as integers or bytes. */
    return dtype_size(dtype) == param->bytes &&
           (strchr("ab", param->kind) || param->bytes == 2 || real == (param->kind == 'f'));
}

static enum status choose_dtype(const struct parameter *param, const struct user_value *value,
                                enum dtype *dtype, struct error *err)
{
    if (param->type.pointers > 0)
        return MISFIT(err, "that is a pointer, so it takes an array's name, not a number");
    if (param->type.vector)
        return MISFIT(err, "that is a vector, so it takes a list, as in {\"%s\": [...]}",
                      dtype_names[param->type.dtype]);
    if (param->typed && !param->type.known && param->kind == 'a')
        return MISFIT(err, "that is a struct of %zu bytes, so it takes {\"struct\": [...]}",
                      param->bytes);
    if (value->kind == VALUE_TYPED)
        return takes_typed(param, *dtype)
                   ? WQ_OK
                   : MISFIT(err, "the number given is %s", dtype_names[*dtype]);
    if (!param->typed)
        return MISFIT(
            err,
            "PTX does not say what a number means, so give its type, as in {\"float32\": 2.5}");
    *dtype = param->type.known ? param->type.dtype : enum_dtype(param, value->number);
    return WQ_OK;
}

static enum status store_number(struct number number, enum dtype dtype, char *to, struct error *err)
{
    union scalar fitted;
    TRY(number_fit(number, dtype, &fitted, err));
    element_store(dtype, to, 0, fitted);
    return WQ_OK;
}

static enum status bind_one(const struct parameter *param, const struct user_kernel *user,
                            size_t index, char *to, struct error *err)
{
    const struct user_arg *arg = &user->args[index];
    const struct user_value *value = &user->values[arg->first_value];
    if (arg->is_struct) {
        TRY(check_struct(param, arg, err));
        for (; value < user->values + user->value_count && value->arg == index; value++) {
            if (param->type.vector &&
                (value->kind != VALUE_TYPED || value->dtype != param->type.dtype))
                return MISFIT(err, "its fields must all be %s", dtype_names[param->type.dtype]);
            if (value->kind == VALUE_TYPED)
                TRY(store_number(value->number, value->dtype, to + value->offset, err));
        }
        return WQ_OK;
    }
    if (value->kind == VALUE_ARRAY)
        return check_array(param, user, value->array, err);
    if (value->kind == VALUE_TEXTURE)
        return is_texture_handle(param) ? WQ_OK
                                        : MISFIT(err, "a texture needs a cudaTextureObject_t");
    enum dtype dtype = value->dtype;
    TRY(choose_dtype(param, value, &dtype, err));
    return store_number(value->number, dtype, to, err);
}

static enum status refuse_count(const json_t *kernel, size_t given, struct error *err)
{
    const json_t *params = json_member(kernel, "params");
    struct text text;
    FILE *out = text_open(&text);
    for (size_t i = 0; i < json_array_size(params); i++)
        fprintf(out, "%s%s", i ? ", " : "", parameter_from(json_array_get(params, i)).spelt);
    char *types = text_take(&text);
    error_set(err, WQ_BAD_LAUNCH, "the kernel takes %zu argument%s and 'args' has %zu: %.100s(%s)",
              json_array_size(params), json_array_size(params) == 1 ? "" : "s", given,
              json_text_at(kernel, "name"), types);
    free(types);
    return WQ_BAD_LAUNCH;
}

/* Room for any one value, even in a parameter that turns out too small for it. */
static size_t slot_bytes(const json_t *param)
{
    return round_up_u64(max_u64((uint64_t)json_integer_at(param, "bytes"), 1), 16);
}

enum status signature_bind(const json_t *kernel, const struct user_kernel *user,
                           struct arguments *arguments, struct error *err)
{
    const json_t *params = json_member(kernel, "params");
    if (json_array_size(params) != user->arg_count)
        return refuse_count(kernel, user->arg_count, err);
    size_t total = 0;
    for (size_t i = 0; i < user->arg_count; i++)
        total += slot_bytes(json_array_get(params, i));
    char *next = arguments->bytes = alloc_zeroed(total, 1);
    for (size_t i = 0; i < user->arg_count; i++) {
        struct parameter param = parameter_from(json_array_get(params, i));
        struct error why;
        if (bind_one(&param, user, i, next, &why) != WQ_OK)
            return MISFIT(err, "args[%zu] does not fit %.100s, which takes %s there: %.280s", i,
                          json_text_at(kernel, "name"), param.spelt, why.message);
        arguments->each[i] = next;
        next += slot_bytes(json_array_get(params, i));
    }
    return WQ_OK;
}

static enum status find_constant(const json_t *constants, const char *name, const json_t **constant,
                                 struct error *err)
{
    size_t count = json_array_size(constants);
    const char **names = alloc_zeroed(count + 1, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        const char *symbol = json_text_at(json_array_get(constants, i), "symbol");
        names[i] =
            strcmp(symbol, name) == 0 ? symbol : json_text_at(json_array_get(constants, i), "name");
    }
    int index = 0;
    enum status status = names_pick(names, "__constant__", name, &index, err);
    free(names);
    *constant = json_array_get(constants, (size_t)index);
    return status == WQ_OK ? WQ_OK : (err->status = WQ_BAD_LAUNCH);
}

enum status signature_find_constants(const struct program *program, const struct user_kernel *user,
                                     const char *symbols[USER_MAX_CONSTANTS], struct error *err)
{
    size_t index = 0;
    const char *name = NULL;
    json_t *input = NULL;
    json_object_foreach (user->constants, name, input) {
        const json_t *constant = NULL;
        TRY(find_constant(json_member(program->about, "constants"), name, &constant, err));
        int array = user->constant_inputs[index];
        struct parameter room = parameter_from(constant);
        struct error why;
        if (check_elements(room.type, user, array, &why) != WQ_OK)
            return MISFIT(err, "the constant %.64s is %s: %.300s", name, room.spelt, why.message);
        if (shape_bytes(&user->shapes[array]) > room.bytes)
            return MISFIT(err, "the constant %.64s has %zu bytes, and '%s' has %" PRIu64, name,
                          room.bytes, user->names[array], shape_bytes(&user->shapes[array]));
        symbols[index++] = json_text_at(constant, "symbol");
    }
    return WQ_OK;
}

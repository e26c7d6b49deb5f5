/* Checks all that goes to the compiler. */
#include "kernels/ops/cuda/spec.h"

#include <stdlib.h>
#include <string.h>

#include "proto/arch.h"
#include "proto/base.h"
#include "proto/json.h"
#include "proto/names.h"

enum { MAX_HEADERS = 64, MAX_PATH_BYTES = 200, MAX_DEFINES = 256, MAX_KERNEL_BYTES = 1024 };

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define FRONT_ENDS (TOOL_NVRTC | TOOL_NVCC)

static const char *const switches[] = {"true", "false", NULL};
static const char *const dialects[] = {"c++11", "c++14", "c++17", "c++20", NULL};

static const struct allowed_option {
    const char *name;
    const char *const *values;
    unsigned tools;
    bool takes_registers;
} allowed[] = {
    {"use_fast_math", .tools = FRONT_ENDS},
    {"fmad", .tools = FRONT_ENDS | TOOL_PTXAS, .values = switches},
    {"ftz", .tools = FRONT_ENDS, .values = switches},
    {"prec-div", .tools = FRONT_ENDS, .values = switches},
    {"prec-sqrt", .tools = FRONT_ENDS, .values = switches},
    {"maxrregcount", .tools = FRONT_ENDS | TOOL_PTXAS, .takes_registers = true},
    {"std", .tools = FRONT_ENDS, .values = dialects},
    {"restrict", .tools = FRONT_ENDS},
    {"extra-device-vectorization", .tools = FRONT_ENDS},
    /* People paste these with the rest. They are always on, or change no device code. */
    {"expt-relaxed-constexpr", .tools = 0},
    {"extended-lambda", .tools = 0},
    {"O2", .tools = 0},
    {"O3", .tools = 0},
    {"lineinfo", .tools = 0},
};

static enum status spell_option(const struct allowed_option *known, const char *value,
                                struct user_option *option, struct error *err)
{
    option->tools = known->tools;
    if (!value != !(known->values || known->takes_registers))
        return FAIL(err, WQ_INVALID, "the option --%s takes %s", known->name,
                    value ? "no value" : "a value, after '='");
    if (!value) {
        snprintf(option->text, sizeof option->text, "--%s", known->name);
    } else if (known->values) {
        int index = 0;
        TRY(names_pick(known->values, "value", value, &index, err));
        snprintf(option->text, sizeof option->text, "--%s=%s", known->name, known->values[index]);
    } else {
        char *end = NULL;
        long count = strtol(value, &end, 10);
        if (*end || count < 16 || count > THREAD_MAX_REGISTERS)
            return FAIL(err, WQ_INVALID, "--%s is '%.32s'; it must be from 16 to %d", known->name,
                        value, THREAD_MAX_REGISTERS);
        snprintf(option->text, sizeof option->text, "--%s=%ld", known->name, count);
    }
    return WQ_OK;
}

enum status user_option_parse(const char *given, struct user_option *option, struct error *err)
{
    if (strncmp(given, "-D", 2) == 0)
        return FAIL(err, WQ_INVALID, "give '%.64s' in 'defines', not in 'options'", given);
    const char *names[COUNT_OF(allowed) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(allowed); i++)
        names[i] = allowed[i].name;
    given += strspn(given, "-");
    size_t length = strcspn(given, "=");
    char name[NAME_SIZE];
    text_copy(name, min_u64(sizeof name, length + 1), given);
    int index = 0;
    TRY(names_pick(names, "compiler option", name, &index, err));
    return spell_option(&allowed[index], given[length] ? given + length + 1 : NULL, option, err);
}

static enum status check_option(const json_t *json, struct error *err)
{
    struct user_option option;
    if (!json_is_string(json))
        return FAIL(err, WQ_INVALID, "an option is a string, not %s", json_kind(json));
    return user_option_parse(json_string_value(json), &option, err);
}

static enum status check_options(const json_t *options, struct error *err)
{
    if (json_array_size(options) > USER_MAX_OPTIONS)
        return FAIL(err, WQ_INVALID, "there are %zu options; at most %d are allowed",
                    json_array_size(options), USER_MAX_OPTIONS);
    for (size_t i = 0; i < json_array_size(options); i++)
        TRY(error_under_index(check_option(json_array_get(options, i), err), err, i));
    return WQ_OK;
}

/* It becomes a path below the compiler's folder. */
static enum status check_header(const char *name, const json_t *text, struct error *err)
{
    size_t length = strspn(name, LETTERS "+-./");
    if (length == 0 || length > MAX_PATH_BYTES || name[length] || strchr("./", name[0]) ||
        name[length - 1] == '/' || strstr(name, "/.") || strstr(name, "//"))
        return FAIL(err, WQ_INVALID,
                    "'%.64s' cannot name a header: use a relative path of at most %d letters, "
                    "digits and \"_+-./\", no part of which begins with a dot",
                    name, MAX_PATH_BYTES);
    if (strcmp(name, USER_SOURCE_FILE) == 0)
        return FAIL(err, WQ_INVALID, "'%s' is the name of the source itself", name);
    if (!json_is_string(text))
        return FAIL(err, WQ_INVALID, "the header '%s' must be a string, not %s", name,
                    json_kind(text));
    return WQ_OK;
}

/* It becomes one line of a header. */
static enum status check_define(const char *name, const json_t *value, struct error *err)
{
    TRY(name_check("macro", name, err));
    if (json_is_number(value) || json_is_boolean(value))
        return WQ_OK;
    if (!json_is_string(value))
        return FAIL(err, WQ_INVALID,
                    "the value of %s must be a string, a number, true or false, not %s", name,
                    json_kind(value));
    if (strpbrk(json_string_value(value), "\r\n"))
        return FAIL(err, WQ_INVALID, "the value of %s must be one line", name);
    return WQ_OK;
}

static enum status check_constant(const char *symbol, const json_t *input, struct error *err)
{
    (void)input;
    if (!*symbol || symbol[strspn(symbol, LETTERS ":$")] || strlen(symbol) > MAX_KERNEL_BYTES)
        return FAIL(err, WQ_INVALID, "'%.64s' cannot be the name of a __constant__", symbol);
    return WQ_OK;
}

static enum status check_members(json_t *object, const char *key, size_t limit,
                                 enum status (*check)(const char *, const json_t *, struct error *),
                                 struct error *err)
{
    if (json_object_size(object) > limit)
        return FAIL_AT(err, key, "there are %zu %s; at most %zu are allowed",
                       json_object_size(object), key, limit);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (object, name, value)
        TRY(error_under(error_under(check(name, value, err), err, name), err, key));
    return WQ_OK;
}

enum status user_check_code(const struct user_kernel *user, struct error *err)
{
    if (!user->source == !user->ptx)
        return FAIL_AT(err, "source", "op cuda needs either 'source' or 'ptx', and was given %s",
                       user->source ? "both" : "neither");
    if (user->ptx && (json_object_size(user->headers) || json_object_size(user->defines)))
        return FAIL_AT(err, "ptx", "'headers' and 'defines' go with 'source', not with 'ptx'");
    if (user->kernel && (!*user->kernel || strlen(user->kernel) > MAX_KERNEL_BYTES ||
                         strpbrk(user->kernel, "\r\n;{}#\"\\")))
        return FAIL_AT(
            err, "kernel",
            "'%.64s' cannot be a kernel's name, such as \"scale\" or \"sum<float, 256>\"",
            user->kernel);
    const struct arch *arch = NULL;
    if (user->arch)
        TRY(error_under(arch_find(user->arch, &arch, err), err, "arch"));
    TRY(check_members(user->headers, "headers", MAX_HEADERS, check_header, err));
    TRY(check_members(user->defines, "defines", MAX_DEFINES, check_define, err));
    TRY(check_members(user->constants, "constants", USER_MAX_CONSTANTS, check_constant, err));
    return error_under(check_options(user->options, err), err, "options");
}

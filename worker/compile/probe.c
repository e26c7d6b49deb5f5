#include "worker/compile/probe.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/measure/symbol.h"

#define KERNEL_ANSWER "void warpq_kernel<"
#define CONSTANT_ANSWER "void warpq_constant<"

char *probe_append(const char *source, const char *kernel, const json_t *constants)
{
    struct text text;
    FILE *out = text_open(&text);
    fputs(source, out);
    if (kernel || json_array_size(constants) > 0)
        fputs("\n\n#line 1 \"" PROBE_FILE "\"\n", out);
    /* The names of ours begin with warpq_, since the source's macros are still in force. */
    if (kernel)
        fprintf(out,
                "template <class warpq_type, warpq_type> __global__ void warpq_kernel() {}\n"
                "template __global__ void warpq_kernel<decltype(&%s), &%s >();\n",
                kernel, kernel);
    if (json_array_size(constants) > 0)
        fputs("template <int, class> __global__ void warpq_constant() {}\n", out);
    for (size_t i = 0; i < json_array_size(constants); i++)
        fprintf(out, "template __global__ void warpq_constant<%zu, decltype(%s)>();\n", i,
                json_string_value(json_array_get(constants, i)));
    return text_take(&text);
}

static bool begins(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* The first of `stops` that is outside all brackets. */
static const char *skip_to(const char *at, const char *stops)
{
    for (int depth = 0; *at && (depth > 0 || !strchr(stops, *at)); at++)
        depth += (*at == '(' || *at == '<') - (*at == ')' || *at == '>');
    return at;
}

/* `list` is "(float const*, int)". */
static void give_types(json_t *kernel, const char *list)
{
    json_t *params = json_member(kernel, "params");
    for (size_t i = 0; list && *list && *list != ')' && i < json_array_size(params); i++) {
        const char *type = list + 1 + (list[1] == ' ');
        list = skip_to(type, ",)");
        json_object_set_new(json_array_get(params, i), "type",
                            json_stringn(type, (size_t)(list - type)));
    }
}

static json_t *find_named(const json_t *items, const char *name)
{
    for (size_t i = 0; name && i < json_array_size(items); i++)
        if (strcmp(json_text_at(json_array_get(items, i), "name"), name) == 0)
            return json_array_get(items, i);
    return NULL;
}

/* `answer` is "void (*)(TYPES), &NAME>()", or has "&(DECLARATION)" for the name. */
static void read_kernel_answer(const char *answer, const json_t *kernels)
{
    const char *address = strchr(skip_to(answer, ","), '&');
    if (!address || !begins(answer, "void (*)"))
        return;
    const char *start = address + 1;
    const char *end = skip_to(start, ">");
    bool wrapped = *start == '(' && end[-1] == ')';
    char *declaration = text_format("%.*s", (int)(end - start) - 2 * wrapped, start + wrapped);
    char *name = symbol_name_in(declaration);
    json_t *kernel = find_named(kernels, name);
    json_object_set_new(kernel, "asked", json_true());
    give_types(kernel, answer + strlen("void (*)"));
    free(name);
    free(declaration);
}

/* `answer` is "0, float [9]>()". */
static void read_constant_answer(const char *answer, const json_t *asked, const json_t *constants)
{
    char *type = NULL;
    const char *name = json_string_value(json_array_get(asked, strtoul(answer, &type, 10)));
    type += strspn(type, ", ");
    json_object_set_new(find_named(constants, name), "type",
                        json_stringn(type, (size_t)(skip_to(type, ">") - type)));
}

static void give_name(json_t *item)
{
    char *name = symbol_name(json_text_at(item, "symbol"));
    json_object_set_new(item, "name", json_lossy_string(name));
    free(name);
}

/* Merely including these libraries makes kernels, which nobody would take for their own. */
static void drop_library_kernels(json_t *kernels)
{
    for (size_t i = json_array_size(kernels); i-- > 0;) {
        const json_t *kernel = json_array_get(kernels, i);
        const char *name = json_text_at(kernel, "name");
        if ((begins(name, "cub::") || begins(name, "thrust::")) && !json_member(kernel, "asked"))
            json_array_remove(kernels, i);
    }
}

void probe_read_answers(json_t *program, const json_t *constants)
{
    json_t *kernels = json_array();
    json_t *answers = json_array();
    size_t i = 0;
    json_t *item = NULL;
    json_array_foreach (json_member(program, "constants"), i, item)
        give_name(item);
    json_array_foreach (json_member(program, "kernels"), i, item) {
        char *demangled = symbol_demangle(json_text_at(item, "symbol"));
        if (begins(demangled, KERNEL_ANSWER) || begins(demangled, CONSTANT_ANSWER)) {
            json_array_append_new(answers, json_lossy_string(demangled));
        } else {
            give_name(item);
            give_types(item, symbol_parameters_in(demangled));
            json_array_append(kernels, item);
        }
        free(demangled);
    }
    json_array_foreach (answers, i, item) {
        const char *answer = json_string_value(item);
        if (begins(answer, KERNEL_ANSWER))
            read_kernel_answer(answer + strlen(KERNEL_ANSWER), kernels);
        else
            read_constant_answer(answer + strlen(CONSTANT_ANSWER), constants,
                                 json_member(program, "constants"));
    }
    drop_library_kernels(kernels);
    json_object_set_new(program, "kernels", kernels);
    json_decref(answers);
}

#include "client/op_help.h"

#include <stdlib.h>
#include <string.h>

#include "client/shell.h"
#include "proto/base.h"
#include "proto/cells.h"
#include "proto/json.h"

static char *describe_param(const struct param *param)
{
    struct text text;
    FILE *out = text_open(&text);
    fputs(param->help, out);
    for (const char *const *choice = param->choices; choice && *choice; choice++)
        fprintf(out, "%s%s%s", choice == param->choices ? " One of " : ", ", *choice,
                choice[1] ? "" : ".");
    return text_take(&text);
}

/* A string is written bare. */
static char *as_typed(const json_t *value)
{
    if (json_is_string(value))
        return text_duplicate(json_string_value(value));
    return json_take_text(json_incref((json_t *)value));
}

static void print_params(FILE *out, const struct param *params)
{
    struct cells cells = {.alignments = "llll"};
    CELLS_ADD(&cells, "", "parameter", "default", "meaning");
    for (const struct param *param = params; param->name; param++) {
        json_t *fallback =
            json_loads(param->fallback ? param->fallback : "", JSON_DECODE_ANY, NULL);
        char *shown = fallback ? as_typed(fallback) : NULL;
        char *help = describe_param(param);
        CELLS_ADD(&cells, "", param->name,
                  shown             ? shown
                  : param->optional ? "-"
                                    : "(required)",
                  help);
        free(help);
        free(shown);
        json_decref(fallback);
    }
    cells_finish(&cells, out);
}

static void print_settings(FILE *out, json_t *settings)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (settings, name, value) {
        char *text = as_typed(value);
        fprintf(out, " %s=", name);
        shell_print_word(out, text);
        free(text);
    }
}

void op_help_print(FILE *out, const struct op *op)
{
    fprintf(out, "usage: warpq run %s", op->user_code ? "KERNEL.cu [INPUT=@FILE...]" : op->name);
    for (const char *const *input = op->inputs; *input; input++)
        fprintf(out, " %s=@FILE", *input);
    fprintf(out, "%s [-o FILE]\n%s\n\n", op->params->name ? " [PARAMETER=VALUE...]" : "",
            op->summary);
    if (op->params->name) {
        print_params(out, op->params);
        fputc('\n', out);
    }
    json_t *example = json_loads(op->example, 0, NULL);
    fprintf(out, "Try:\n  warpq run %s", op->name);
    print_settings(out, json_member(example, "params"));
    print_settings(out, json_member(example, "inputs"));
    fputc('\n', out);
    json_decref(example);
}

#include "client/run/trial.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

/* The loop's variable is `field`. */
#define FOR_EACH_FIELD(recipe)                                                                     \
    for (const struct field *field = (recipe)->fields;                                             \
         field < (recipe)->fields + (recipe)->field_count; field++)

static size_t base_index(struct trial trial)
{
    return trial.index / (trial.recipe->trial_count / json_array_size(trial.recipe->bases));
}

const json_t *trial_base(struct trial trial)
{
    return json_array_get(trial.recipe->bases, base_index(trial));
}

static const char *chosen(struct trial trial, const struct field *field)
{
    size_t index = trial.index;
    for (size_t i = trial.recipe->field_count - 1; &trial.recipe->fields[i] != field; i--)
        index /= trial.recipe->fields[i].count;
    return field->values[index % field->count];
}

static const char *short_name(const struct field *field)
{
    const char *dot = strrchr(field->name, '.');
    return dot ? dot + 1 : field->name;
}

/* A file's name without its folder or ending; a.csv.gz has two of those. */
static void print_short_value(FILE *out, const char *value)
{
    size_t length = strlen(value);
    if (*value == '@') {
        value = strrchr(value, '/') ? strrchr(value, '/') + 1 : value + 1;
        length = strlen(value);
        length -= length > 3 && strcmp(value + length - 3, ".gz") == 0 ? 3 : 0;
        const char *dot = memrchr(value, '.', length);
        length = dot && dot != value ? (size_t)(dot - value) : length;
    }
    fwrite(value, 1, length, out);
}

static bool is_in_braces(const char *text, const char *name)
{
    return *text == '{' && strncmp(text + 1, name, strlen(name)) == 0 &&
           text[strlen(name) + 1] == '}';
}

static const struct field *field_in_braces(const struct recipe *recipe, const char *text,
                                           bool varies)
{
    FOR_EACH_FIELD (recipe) {
        if (field->varies == varies &&
            (is_in_braces(text, field->name) || is_in_braces(text, short_name(field))))
            return field;
    }
    return NULL;
}

static char *fill_in(struct trial trial, const char *text, bool takes_any_field)
{
    struct text filled;
    FILE *out = text_open(&filled);
    for (; *text; text++) {
        const struct field *field = field_in_braces(trial.recipe, text, true);
        if (!field && takes_any_field)
            field = field_in_braces(trial.recipe, text, false);
        if (field)
            print_short_value(out, chosen(trial, field));
        else
            fputc(*text, out);
        text += field ? strcspn(text, "}") : 0;
    }
    return text_take(&filled);
}

char *trial_path(struct trial trial, const char *pattern)
{
    return fill_in(trial, pattern, true);
}

char *trial_value(struct trial trial, const struct field *field)
{
    const char *value = chosen(trial, field);
    bool was_found = field->varies && !field->is_swept;
    return was_found ? text_duplicate(value) : fill_in(trial, value, false);
}

json_t *trial_case(struct trial trial)
{
    json_t *values = json_object();
    if (trial.recipe->is_listed)
        json_object_set_new(values, "index", json_integer((json_int_t)base_index(trial)));
    FOR_EACH_FIELD (trial.recipe) {
        const char *value = chosen(trial, field);
        if (field->varies)
            json_object_set_new(values, field->name, json_lossy_string(value + (*value == '@')));
    }
    return values;
}

static char *describe(struct trial trial, const char *between, bool is_short)
{
    struct text text;
    FILE *out = text_open(&text);
    if (trial.recipe->is_listed)
        fprintf(out, is_short ? "%zu" : "[%zu]", base_index(trial));
    FOR_EACH_FIELD (trial.recipe) {
        const char *value = chosen(trial, field);
        if (!field->varies)
            continue;
        fputs(ftell(out) ? between : "", out);
        if (*value != '@')
            fprintf(out, "%s=%s", short_name(field), value);
        else if (is_short)
            print_short_value(out, value);
        else
            fputs(value + 1, out);
    }
    return text_take(&text);
}

char *trial_title(struct trial trial)
{
    return describe(trial, " ", false);
}

char *trial_stem(struct trial trial)
{
    char *stem = describe(trial, "-", true);
    for (char *slash = stem; (slash = strchr(slash, '/'));)
        *slash = '_';
    return stem;
}

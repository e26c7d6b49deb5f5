#include "client/run/value.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/upload.h"
#include "proto/base.h"
#include "proto/number.h"
#include "proto/spec.h"

size_t value_item_length(const char *text)
{
    int depth = 0;
    bool is_quoted = false;
    const char *at = text;
    for (; *at && (*at != ',' || depth > 0 || is_quoted); at++) {
        if (is_quoted && *at == '\\' && at[1])
            at++;
        else if (*at == '"')
            is_quoted = !is_quoted;
        else if (!is_quoted)
            depth += (strchr("[{<(", *at) != NULL) - (strchr("]}>)", *at) != NULL);
    }
    return (size_t)(at - text);
}

static enum status as_string(const char *name, const char *text, json_t **value, struct error *err)
{
    *value = json_string(text);
    return *value ? WQ_OK : FAIL(err, WQ_INVALID, "'%.64s' is not text in UTF-8", name);
}

/* x.size stands for "$x.size", whose dollar a shell would take. No array's name has a dot. */
static bool names_a_size(const char *word)
{
    const char *dot = strchr(word, '.');
    return *word != '$' && dot &&
           (strcmp(dot, ".size") == 0 || strncmp(dot, ".shape[", strlen(".shape[")) == 0);
}

/* .5 and 5., which JSON does not allow. NULL for anything else. */
static json_t *parse_fraction(const char *text)
{
    char *end = NULL;
    double real = strtod(text, &end);
    bool is_decimal = strchr(text, '.') && !text[strspn(text, "+-.0123456789eE")];
    return is_decimal && !*end ? json_real(real) : NULL;
}

static enum status parse_item(const char *name, const char *text, json_t **value, struct error *err)
{
    json_error_t problem;
    bool has_plus = *text == '+' && isdigit((unsigned char)text[1]);
    *value = json_loads(text + has_plus, SPEC_JSON_FLAGS, &problem);
    *value = *value ? *value : parse_fraction(text);
    if (*value)
        return WQ_OK;
    if (!*text)
        return FAIL(err, WQ_INVALID, "'%.64s' has an empty value", name);
    if (strchr("[{\"", *text))
        return FAIL(err, WQ_INVALID, "'%.64s' is '%.64s', which is not JSON: %s, at line %d", name,
                    text, problem.text, problem.line);
    char *word = text_format("%s%s", names_a_size(text) ? "$" : "", text);
    enum status status = as_string(name, word, value, err);
    free(word);
    return status;
}

static enum status parse_items(const char *name, const char *text, json_t *list, struct error *err)
{
    for (bool has_more = *text; has_more;) {
        text += strspn(text, " ");
        size_t length = value_item_length(text);
        char *item = text_format("%.*s", (int)length, text);
        json_t *value = NULL;
        enum status status = parse_item(name, item, &value, err);
        free(item);
        TRY(status);
        json_array_append_new(list, value);
        has_more = text[length];
        text += length + has_more;
    }
    return WQ_OK;
}

enum status value_parse(const char *name, const char *text, enum param_type type, json_t **value,
                        struct error *err)
{
    if (type == PARAM_TEXT || type == PARAM_CHOICE)
        return as_string(name, text, value, err);
    text += strspn(text, " \t\r\n");
    bool has_commas = text[value_item_length(text)];
    bool wants_list = type == PARAM_LIST || type == PARAM_SHAPE || type == PARAM_REALS;
    if (!has_commas && (!wants_list || *text == '['))
        return parse_item(name, text, value, err);
    *value = json_array();
    return parse_items(name, text, *value, err);
}

static enum status parse_random(const char *name, const char *shape_text, json_t **value,
                                struct error *err)
{
    json_t *shape = NULL;
    enum status status = value_parse(name, shape_text, PARAM_SHAPE, &shape, err);
    *value = json_pack("{s:{s:o, s:s}}", "fill", "shape", shape, "pattern", "uniform");
    return status;
}

static bool is_word(const json_t *value)
{
    const char *text = json_string_value(value);
    struct number number;
    struct error ignored;
    return text && number_from_json(value, &number, &ignored) != WQ_OK;
}

enum status value_parse_input(const char *name, const char *text, json_t **value, struct error *err)
{
    static const char *const kinds[] = {"data", "job", "path", "random", NULL};
    char kind[8];
    size_t length = strcspn(text, ":");
    snprintf(kind, sizeof kind, "%.*s", (int)length, text);
    if (text[length] && names_find(kinds, kind) >= 0) {
        if (strcmp(kind, "random") == 0)
            return parse_random(name, text + length + 1, value, err);
        *value = json_pack("{s:s}", kind, text + length + 1);
        return *value ? WQ_OK : FAIL(err, WQ_INVALID, "'%.64s' is not text in UTF-8", name);
    }
    TRY(value_parse(name, text, PARAM_ANY, value, err));
    if (is_word(*value))
        return FAIL(err, WQ_INVALID,
                    "the input '%.64s' is the word '%.100s'; write %.64s=@%.100s for a file, or "
                    "data:ID, job:ID, path:PATH, random:SHAPE or numbers",
                    name, text, name, text);
    return WQ_OK;
}

static enum status read_text(FILE *file, const char *path, char *bytes, json_t **text,
                             struct error *err)
{
    size_t length = fread(bytes, 1, SPEC_MAX_BYTES + 1, file);
    if (ferror(file))
        return FAIL_ERRNO(err, "read %.200s", path);
    if (length > SPEC_MAX_BYTES)
        return FAIL(err, WQ_TOO_LARGE, "%.200s has more than the %d bytes that a job's text may",
                    path, SPEC_MAX_BYTES);
    *text = strlen(bytes) == length ? json_string(text_skip_mark(bytes)) : NULL;
    return *text ? WQ_OK : FAIL(err, WQ_INVALID, "%.200s is not text in UTF-8", path);
}

enum status value_load_text(const char *path, json_t **text, struct error *err)
{
    TRY(upload_check_file(path, &(struct part){0}, err));
    FILE *file = strcmp(path, "-") ? fopen(path, "re") : fdopen(dup(STDIN_FILENO), "r");
    if (!file)
        return FAIL_ERRNO(err, "read %.200s", path);
    char *bytes = alloc_zeroed(SPEC_MAX_BYTES + 2, 1);
    enum status status = read_text(file, path, bytes, text, err);
    free(bytes);
    fclose(file);
    return status;
}

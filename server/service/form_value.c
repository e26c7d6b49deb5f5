#include "server/service/form_value.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base.h"
#include "proto/spec.h"

enum status form_value_load(struct field *field, uint64_t *budget_bytes, struct error *err)
{
    if (field->text)
        return WQ_OK;
    uint64_t size = field->file->size;
    if (size > *budget_bytes)
        return FAIL(err, WQ_TOO_LARGE,
                    "the file '%.64s' has %" PRIu64
                    " bytes; it is no input, and a job's text may have at most %d",
                    field->name, size, SPEC_MAX_BYTES);
    *budget_bytes -= size;
    field->text = alloc_zeroed(1, size + 1);
    field->text_bytes = size;
    return incoming_read(field->file, field->text, size, 0, err);
}

/* Such as NaN and $x.size, which JSON holds as strings. */
static bool may_be_bare_word(enum param_type type, const char *text)
{
    return (type == PARAM_NUMBER || type == PARAM_ANY) && !strchr("[{\"", *text);
}

enum status form_value_parse(const struct field *field, enum param_type type, json_t **value,
                             struct error *err)
{
    const char *text = text_skip_mark(field->text);
    *value = strlen(field->text) == field->text_bytes ? json_string(text) : NULL;
    if (!*value)
        return FAIL(err, WQ_INVALID, "the field '%.64s' is not text in UTF-8", field->name);
    if (type == PARAM_TEXT || type == PARAM_CHOICE)
        return WQ_OK;
    json_error_t problem;
    json_t *parsed = json_loads(text, SPEC_JSON_FLAGS, &problem);
    if (!parsed && may_be_bare_word(type, text))
        return WQ_OK;
    json_decref(*value);
    *value = parsed;
    if (parsed)
        return WQ_OK;
    if (!*text)
        return FAIL(err, WQ_INVALID, "the field '%.64s' is empty", field->name);
    return FAIL(err, WQ_INVALID, "the field '%.64s' is '%.64s', which is not JSON: %s, at line %d",
                field->name, text, problem.text, problem.line);
}

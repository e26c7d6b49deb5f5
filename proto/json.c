#include "proto/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

json_t *json_member(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ? NULL : value;
}

const char *json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

double json_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

int64_t json_integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

const char *json_kind(const json_t *value)
{
    static const char *const kinds[] = {
        [JSON_OBJECT] = "an object", [JSON_ARRAY] = "a list",  [JSON_STRING] = "a string",
        [JSON_INTEGER] = "a number", [JSON_REAL] = "a number", [JSON_TRUE] = "true",
        [JSON_FALSE] = "false",      [JSON_NULL] = "null"};
    return value ? kinds[json_typeof(value)] : "nothing";
}

json_t *json_measured(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_measured_count(double value)
{
    return fabs(value) < 0x1p63 ? json_integer((json_int_t)value) : json_null();
}

char *json_take_text(json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
    json_decref(value);
    return text ? text : text_duplicate("null");
}

json_t *json_lossy_string(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *ascii = text_duplicate(text);
    for (char *at = ascii; *at; at++)
        if ((unsigned char)*at > 127)
            *at = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

void json_print(FILE *out, const char *before, json_t *value)
{
    char *text = json_take_text(value);
    fputs(before, out);
    fputs(text, out);
    free(text);
}

void json_print_measured(FILE *out, const char *before, double value)
{
    char text[32] = "null";
    if (isfinite(value))
        strfromd(text, sizeof text, "%.9g", value);
    fputs(before, out);
    fputs(text, out);
    if (isfinite(value) && !strpbrk(text, ".e"))
        fputs(".0", out);
}

void json_print_measured_count(FILE *out, const char *before, double value)
{
    if (fabs(value) < 0x1p63)
        fprintf(out, "%s%lld", before, (long long)value);
    else
        json_print_measured(out, before, NAN);
}

void json_print_lossy_string(FILE *out, const char *before, const char *text)
{
    if (text)
        json_print(out, before, json_lossy_string(text));
    else
        json_print_measured(out, before, NAN);
}

json_t *error_to_json(const struct error *err)
{
    return json_pack("{s:s, s:o}", "code", status_code(err->status), "message",
                     json_lossy_string(err->message));
}

json_t *refusal_to_json(const struct error *err)
{
    json_t *error = error_to_json(err);
    json_object_set_new(error, "field", *err->field ? json_lossy_string(err->field) : json_null());
    return error;
}

void error_from_json(const json_t *value, struct error *err)
{
    error_set(err, status_from_code(json_text_at(value, "code")), "%s",
              json_text_at(value, "message"));
}

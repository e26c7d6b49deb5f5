#include "proto/vertex_label.h"

#include <inttypes.h>
#include <math.h>

#include "proto/base.h"
#include "proto/json.h"

enum status vertex_label_from_json(const json_t *json, char **label, struct error *err)
{
    static const char rule[] = "a vertex's label is a whole number or a string";
    double real = json_real_value(json);
    if (json_is_string(json))
        *label = text_duplicate(json_string_value(json));
    else if (json_is_integer(json))
        *label = text_format("%" JSON_INTEGER_FORMAT, json_integer_value(json));
    else if (!json_is_real(json))
        return FAIL(err, WQ_INVALID, "%s, not %s", rule, json_kind(json));
    else if (real != rint(real) || fabs(real) >= 0x1p53)
        return FAIL(err, WQ_INVALID, "%s, not %.15g", rule, real);
    else
        *label = text_format("%" PRId64, (int64_t)real);
    return WQ_OK;
}

#include "proto/number.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "proto/element.h"
#include "proto/json.h"
#include "proto/names.h"

static enum status number_from_text(const char *text, struct number *number, struct error *err)
{
    static const char *const spellings[] = {"NaN", "Infinity", "-Infinity", NULL};
    static const double values[] = {NAN, INFINITY, -INFINITY};
    int index = names_find(spellings, text);
    if (index >= 0) {
        *number = (struct number){KIND_FLOAT, {.real = values[index]}};
        return WQ_OK;
    }
    errno = 0;
    *number = (struct number){KIND_UNSIGNED, {.uint = strtoull(text, NULL, 10)}};
    if (!*text || text[strspn(text, "0123456789")] || errno)
        return FAIL(err, WQ_INVALID,
                    "'%.64s' is not a number; a string may spell only \"NaN\", \"Infinity\", "
                    "\"-Infinity\" or a whole number below 2^64",
                    text);
    return WQ_OK;
}

enum status number_from_json(const json_t *json, struct number *number, struct error *err)
{
    if (json_is_string(json))
        return number_from_text(json_string_value(json), number, err);
    if (json_is_integer(json))
        *number = (struct number){KIND_SIGNED, {.sint = json_integer_value(json)}};
    else if (json_is_real(json))
        *number = (struct number){KIND_FLOAT, {.real = json_real_value(json)}};
    else if (json_is_boolean(json))
        *number = (struct number){KIND_BOOL, {.uint = json_is_true(json)}};
    else
        return FAIL(err, WQ_INVALID, "expected a number, not %s", json_kind(json));
    return WQ_OK;
}

static enum status fit_float(double real, enum dtype dtype, union scalar *out, struct error *err)
{
    char element[sizeof(double)];
    element_store(dtype, element, 0, (union scalar){.real = real});
    *out = element_load(dtype, element, 0);
    if (isfinite(real) && !isfinite(out->real))
        return FAIL(err, WQ_INVALID, "%g is beyond the range of %s", real, dtype_names[dtype]);
    return WQ_OK;
}

enum status number_fit(struct number number, enum dtype dtype, union scalar *out, struct error *err)
{
    double real = scalar_to_real(number.kind, number.value);
    if (dtype_kind(dtype) == KIND_FLOAT)
        return fit_float(real, dtype, out, err);

    bool whole =
        number.kind != KIND_FLOAT || (real == rint(real) && real >= -0x1p63 && real < 0x1p64);
    *out = number.value;
    if (whole && number.kind == KIND_FLOAT)
        out->uint = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
    if (whole && (real < 0 ? out->sint >= dtype_min(dtype) : out->uint <= dtype_max(dtype)))
        return WQ_OK;
    return FAIL(err, WQ_INVALID,
                "%.15g does not fit %s, which holds whole numbers from %" PRId64 " to %" PRIu64,
                real, dtype_names[dtype], dtype_min(dtype), dtype_max(dtype));
}

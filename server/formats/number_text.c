#include "server/formats/number_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void print_real(FILE *out, double value)
{
    if (!isfinite(value)) {
        fputs(isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity", out);
        return;
    }
    /* The fewest digits that read back, so that 0.1 stays 0.1. */
    char text[32];
    int digits = 15;
    do
        snprintf(text, sizeof text, "%.*g", digits, value);
    while (++digits <= 17 && strtod(text, NULL) != value);
    fprintf(out, strpbrk(text, ".e") ? "%s" : "%s.0", text);
}

void number_print(FILE *out, enum dtype_kind kind, union scalar value)
{
    if (kind == KIND_FLOAT)
        print_real(out, value.real);
    else if (kind == KIND_SIGNED)
        fprintf(out, "%" PRId64, value.sint);
    else
        fprintf(out, "%" PRIu64, value.uint);
}

#include "server/formats/csv_cell.h"

#include <stdbool.h>
#include <string.h>

static void print_in_quotes(FILE *out, const char *prefix, const char *text)
{
    fprintf(out, "\"%s", prefix);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

void csv_cell_print_quoted(FILE *out, const char *text)
{
    print_in_quotes(out, "", text);
}

void csv_cell_print_inert(FILE *out, const char *text)
{
    bool is_formula = strspn(text + strspn(text, " "), "=+-@\t\r") > 0;
    /* Some readers split at more than commas, trim blanks, or skip comments. */
    if (is_formula || strpbrk(text, "\",; \t\r\n#%"))
        print_in_quotes(out, is_formula ? "'" : "", text);
    else
        fputs(text, out);
}

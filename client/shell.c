#include "client/shell.h"

#include <ctype.h>
#include <string.h>

void shell_print_quoted(FILE *out, const char *text)
{
    fputc('\'', out);
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\'", out);
        fputc(*text, out);
    }
    fputc('\'', out);
}

void shell_print_word(FILE *out, const char *text)
{
    const char *at = text;
    while (*at && (isalnum((unsigned char)*at) || strchr("_-.,", *at)))
        at++;
    if (*at || at == text)
        shell_print_quoted(out, text);
    else
        fputs(text, out);
}

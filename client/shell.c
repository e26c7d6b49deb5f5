#include "client/shell.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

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

char *shell_expand_home(const char *path)
{
    const char *home = getenv("HOME");
    return home && strncmp(path, "~/", 2) == 0 ? text_format("%s%s", home, path + 1)
                                               : text_duplicate(path);
}

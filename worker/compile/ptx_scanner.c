#include "worker/compile/ptx_scanner.h"

#include <ctype.h>

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        const char *end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (end)
            at = end + 2;
        else if (at[0] == '/' && at[1] == '/')
            at = strchrnul(at, '\n');
        else
            return at;
    }
}

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_$%", c));
}

void scanner_advance(struct scanner *scanner)
{
    const char *at = scanner->token = skip_blanks(scanner->token + scanner->length);
    if (*at == '"') {
        at = strchrnul(at + 1, '"');
        at += *at != '\0';
    } else if (*at == '.' || is_word_part(*at)) {
        while (is_word_part(*++at) || (*at == ':' && *scanner->token == '.')) {
        }
    } else {
        at += *at != '\0';
    }
    scanner->length = (size_t)(at - scanner->token);
}

/* PTX as tokens: a word, a word after a dot, a string, or one other character. */
#ifndef WARPQ_WORKER_COMPILE_PTX_SCANNER_H
#define WARPQ_WORKER_COMPILE_PTX_SCANNER_H

#include <stdbool.h>
#include <string.h>

/* It starts with the text as its `token` and no length. At the end it has none again. */
struct scanner {
    const char *token;
    size_t length;
};

void scanner_advance(struct scanner *scanner);

static inline bool scanner_is(const struct scanner *scanner, const char *text)
{
    return strlen(text) == scanner->length && memcmp(scanner->token, text, scanner->length) == 0;
}

static inline bool scanner_begins(const struct scanner *scanner, const char *text)
{
    return strncmp(scanner->token, text, strlen(text)) == 0;
}

#endif

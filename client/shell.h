/* Text as a shell reads it. */
#ifndef WARPQ_CLIENT_SHELL_H
#define WARPQ_CLIENT_SHELL_H

#include <stdio.h>

/* In quotes, so that it stays one word and nothing in it is expanded. */
void shell_print_quoted(FILE *out, const char *text);

/* The same, but with no quotes where none are needed. */
void shell_print_word(FILE *out, const char *text);

/* A path that was quoted for its braces still has its ~/. The caller frees the result. */
char *shell_expand_home(const char *path);

#endif

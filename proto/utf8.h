/* Whether text is UTF-8, and where it may be cut to stay so. */
#ifndef WARPQ_PROTO_UTF8_H
#define WARPQ_PROTO_UTF8_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>

/* ASCII, which most text is, is spared the library's copy. */
static inline bool utf8_is_valid(const char *text, size_t length)
{
    size_t ascii = 0;
    while (ascii < length && !(text[ascii] & 0x80))
        ascii++;
    if (ascii == length)
        return true;
    json_t *string = json_stringn(text, length);
    json_decref(string);
    return string != NULL;
}

/* The largest length up to `at` that ends between two characters. `text[at]` exists. */
static inline size_t utf8_floor(const char *text, size_t at)
{
    while (at > 0 && (text[at] & 0xc0) == 0x80)
        at--;
    return at;
}

#endif

#include "server/formats/excerpt.h"

#include <string.h>

#include "proto/base.h"
#include "proto/utf8.h"

struct excerpt excerpt_of(const char *text, size_t length)
{
    static const char more[] = "...";
    struct excerpt excerpt = {""};
    size_t kept = min_u64(length, sizeof excerpt.text - sizeof more);
    kept = kept < length ? utf8_floor(text, kept) : kept;
    for (size_t i = 0; i < kept; i++)
        excerpt.text[i] = (char)((unsigned char)text[i] < ' ' ? ' ' : text[i]);
    if (kept < length)
        memcpy(excerpt.text + kept, more, sizeof more);
    return excerpt;
}

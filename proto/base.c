#include "proto/base.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { SMALL_BYTES = 1024 };

static void *must(void *pointer)
{
    if (!pointer) {
        fputs("out of host memory\n", stderr);
        abort();
    }
    return pointer;
}

void *alloc_zeroed(size_t count, size_t size)
{
    /* calloc passes by each thread's cache of small blocks. The compiler would turn malloc and
     * memset into it. */
    if (count > SMALL_BYTES || size > SMALL_BYTES || count * size > SMALL_BYTES)
        return must(calloc(count ? count : 1, size ? size : 1));
    void *memory = must(malloc(max_u64(count * size, 1)));
    explicit_bzero(memory, count * size);
    return memory;
}

void *alloc_copy(const void *bytes, size_t size)
{
    void *copy = must(malloc(size ? size : 1));
    return size ? memcpy(copy, bytes, size) : copy;
}

void *alloc_grow(void *items, size_t count, size_t size)
{
    /* The capacity is implied: the next power of two. */
    if ((count & (count - 1)) == 0)
        items = must(reallocarray(items, count ? 2 * count : 1, size));
    memset((char *)items + count * size, 0, size);
    return items;
}

char *text_duplicate(const char *text)
{
    return must(strdup(text));
}

char *text_format(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return must(length < 0 ? NULL : text);
}

void text_append_item(char **list, const char *item)
{
    size_t length = *list ? strlen(*list) : 1;
    *list = must(realloc(*list, length + strlen(item) + 2));
    (*list)[length - 1] = length > 1 ? ',' : '[';
    memcpy(stpcpy(*list + length, item), "]", 2);
}

void text_copy(char *to, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(to, text, length);
    to[length] = '\0';
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    return hash;
}

uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text));
}

const char *text_skip_mark(const char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

FILE *text_open(struct text *text)
{
    text->file = must(open_memstream(&text->bytes, &text->length));
    return text->file;
}

char *text_take(struct text *text)
{
    return must(fclose(text->file) == 0 ? text->bytes : NULL);
}

#include "worker/guest/c_type.h"

#include <string.h>

#include "proto/base.h"

static const struct {
    const char *scalar, *vector_stem;
    enum dtype dtype;
} elements[] = {
    {"bool", NULL, DTYPE_BOOL},
    {"char", NULL, DTYPE_INT8},
    {"signed char", "char", DTYPE_INT8},
    {"unsigned char", "uchar", DTYPE_UINT8},
    {"short", "short", DTYPE_INT16},
    {"unsigned short", "ushort", DTYPE_UINT16},
    {"int", "int", DTYPE_INT32},
    {"unsigned int", "uint", DTYPE_UINT32},
    {"long", "long", DTYPE_INT64},
    {"unsigned long", "ulong", DTYPE_UINT64},
    {"long long", "longlong", DTYPE_INT64},
    {"unsigned long long", "ulonglong", DTYPE_UINT64},
    {"__half", "__half", DTYPE_FLOAT16},
    {"__nv_bfloat16", "__nv_bfloat16", DTYPE_BFLOAT16},
    {"float", "float", DTYPE_FLOAT32},
    {"double", "double", DTYPE_FLOAT64},
};

static void strip_word(char *text, const char *word)
{
    size_t length = strlen(text);
    if (length > strlen(word) && strcmp(text + length - strlen(word), word) == 0)
        text[length - strlen(word)] = '\0';
}

/* "float4", and CUDA 13's "double4_16a". */
static bool is_vector_of(const char *name, const char *stem)
{
    if (!stem || strncmp(name, stem, strlen(stem)) != 0)
        return false;
    const char *rest = name + strlen(stem);
    return *rest >= '1' && *rest <= '4' &&
           (!rest[1] || strcmp(rest + 1, "_16a") == 0 || strcmp(rest + 1, "_32a") == 0);
}

struct c_type c_type_parse(const char *text)
{
    struct c_type type = {0};
    /* Whatever stands between a template's brackets is not the outer type's. */
    const char *outer = strrchr(text, '>') ? strrchr(text, '>') : text;
    for (const char *at = outer; *at; at++)
        type.pointers += *at == '*' || *at == '&';

    char name[64];
    text_copy(name, min_u64(sizeof name, strcspn(text, "*&([") + 1), text);
    static const char *const trailers[] = {" ", " volatile", " const"};
    for (size_t i = 0; i < COUNT_OF(trailers); i++)
        strip_word(name, trailers[i]);
    for (size_t i = 0; i < COUNT_OF(elements) && !type.known; i++) {
        type.vector = is_vector_of(name, elements[i].vector_stem);
        type.known = type.vector || strcmp(name, elements[i].scalar) == 0;
        type.dtype = elements[i].dtype;
    }
    type.either_sign = strcmp(name, "char") == 0;
    return type;
}

bool c_type_holds(struct c_type type, enum dtype dtype)
{
    if (!type.known || type.dtype == dtype)
        return true;
    return dtype_size(dtype) == 1 &&
           (type.either_sign || (type.dtype == DTYPE_UINT8 && dtype == DTYPE_BOOL));
}

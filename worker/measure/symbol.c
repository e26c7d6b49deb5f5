#include "worker/measure/symbol.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

/* The C++ runtime's demangler, whose header is for C++ only. */
// NOLINTNEXTLINE(clang-diagnostic-reserved-identifier)
char *__cxa_demangle(const char *mangled, char *buffer, size_t *length, int *status);

char *symbol_demangle(const char *symbol)
{
    /* It would take a C function named "f" for the type float. */
    int failed = 0;
    char *plain =
        strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, &failed) : NULL;
    return plain ? plain : text_duplicate(symbol);
}

const char *symbol_parameters_in(const char *demangled)
{
    const char *at = demangled + strlen(demangled);
    for (int depth = 0; at > demangled && (depth > 0 || *at == '\0');) {
        at--;
        depth += (*at == ')') - (*at == '(');
    }
    return *at == '(' ? at : NULL;
}

char *symbol_name_in(const char *demangled)
{
    static const char unnamed[] = "(anonymous namespace)::";
    const char *start = demangled + (strncmp(demangled, "void ", 5) == 0 ? 5 : 0);
    const char *end = symbol_parameters_in(start);
    char *name = text_format("%.*s", (int)(end ? (size_t)(end - start) : strlen(start)), start);
    for (char *at = strstr(name, unnamed); at; at = strstr(at, unnamed))
        memmove(at, at + strlen(unnamed), strlen(at + strlen(unnamed)) + 1);
    return name;
}

char *symbol_name(const char *symbol)
{
    char *demangled = symbol_demangle(symbol);
    char *name = symbol_name_in(demangled);
    free(demangled);
    return name;
}

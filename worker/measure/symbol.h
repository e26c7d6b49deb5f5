/* C++ symbols as people wrote them. The caller frees each result. */
#ifndef WARPQ_WORKER_MEASURE_SYMBOL_H
#define WARPQ_WORKER_MEASURE_SYMBOL_H

/* One that is not mangled comes back as it is. */
char *symbol_demangle(const char *symbol);

/* "void gemv<float>(Params)" becomes "gemv<float>". */
char *symbol_name_in(const char *demangled);

/* Both at once. */
char *symbol_name(const char *symbol);

/* Where the last pair of brackets in a demangled function opens, or NULL if it ends in none. */
const char *symbol_parameters_in(const char *demangled);

#endif

#include "proto/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "proto/base.h"

static const struct {
    const char *code;
    unsigned http;
} statuses[] = {
#define X(name, code, http) {code, http},
    STATUS_LIST(X)
#undef X
};

void error_set(struct error *err, enum status status, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->status = status;
    err->field[0] = '\0';
    err->retry_after_s = 0;
}

bool errno_means_full(int number)
{
    return number == ENOSPC || number == EDQUOT || number == EFBIG;
}

void error_set_errno(struct error *err, const char *format, ...)
{
    int number = errno;
    char what[384];
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    error_set(err, errno_means_full(number) ? WQ_DISK_FULL : WQ_INTERNAL, "cannot %s: %s", what,
              strerror(number));
}

void error_prepend_key(struct error *err, const char *key)
{
    char pointer[sizeof err->field] = "/";
    size_t used = 1;
    for (; *key && used + 3 < sizeof pointer; key++) {
        if (*key == '~' || *key == '/') {
            pointer[used++] = '~';
            pointer[used++] = *key == '~' ? '0' : '1';
        } else {
            pointer[used++] = *key;
        }
    }
    text_copy(pointer + used, sizeof pointer - used, err->field);
    text_copy(err->field, sizeof err->field, pointer);
}

void error_prepend_index(struct error *err, unsigned long index)
{
    char key[24];
    snprintf(key, sizeof key, "%lu", index);
    error_prepend_key(err, key);
}

const char *status_code(enum status status)
{
    return statuses[status].code;
}

unsigned status_http(enum status status)
{
    return statuses[status].http;
}

enum status status_from_code(const char *code)
{
    for (size_t i = 1; i < COUNT_OF(statuses); i++)
        if (strcmp(statuses[i].code, code) == 0)
            return (enum status)i;
    return WQ_INTERNAL;
}

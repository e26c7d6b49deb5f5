/* The one list of things that can go wrong, and the description that travels with each. */
#ifndef WARPQ_PROTO_ERROR_H
#define WARPQ_PROTO_ERROR_H

#include <stdbool.h>

/* The name, the code that users see, and the HTTP status when it refuses a request. */
#define STATUS_LIST(X)                                                                             \
    X(OK, "ok", 200)                                                                               \
    X(MALFORMED, "malformed", 400)                                                                 \
    X(UNAUTHORIZED, "unauthorized", 401)                                                           \
    X(FORBIDDEN, "forbidden", 403)                                                                 \
    X(NOT_FOUND, "not_found", 404)                                                                 \
    X(BAD_METHOD, "method_not_allowed", 405)                                                       \
    X(CONFLICT, "conflict", 409)                                                                   \
    X(TOO_LARGE, "too_large", 413)                                                                 \
    X(BAD_RANGE, "bad_range", 416)                                                                 \
    X(INVALID, "invalid", 422)                                                                     \
    X(BAD_INPUT, "bad_input", 422)                                                                 \
    X(COMPILE_ERROR, "compile_error", 422)                                                         \
    X(CHECK_FAILED, "check_failed", 422)                                                           \
    X(BAD_LAUNCH, "bad_launch", 422)                                                               \
    X(KERNEL_FAULT, "kernel_fault", 422)                                                           \
    X(OUT_OF_MEMORY, "out_of_memory", 422)                                                         \
    X(DEPENDENCY_FAILED, "dependency_failed", 422)                                                 \
    X(TIMEOUT, "timeout", 422)                                                                     \
    X(CANCELLED, "cancelled", 409)                                                                 \
    X(QUOTA, "quota", 429)                                                                         \
    X(BUSY, "busy", 429)                                                                           \
    X(INTERNAL, "internal", 500)                                                                   \
    X(WORKER_LOST, "worker_lost", 503)                                                             \
    X(UNAVAILABLE, "unavailable", 503)                                                             \
    X(WAIT_ENDED, "wait_ended", 504)                                                               \
    X(DISK_FULL, "disk_full", 507)

enum status {
#define X(name, code, http) WQ_##name,
    STATUS_LIST(X)
#undef X
};

struct error {
    enum status status;
    char message[512];
    char field[256];        /* A JSON Pointer into the request, or empty. */
    unsigned retry_after_s; /* For a 429: when it is worth asking again, if not in a second. */
};

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Describes an error and is its status: `return FAIL(err, WQ_INVALID, "...")`. */
#define FAIL(err, code, ...) (error_set(err, code, __VA_ARGS__), (enum status)(code))

/* The same for a 429. */
#define FAIL_FOR(seconds, err, code, ...)                                                          \
    (error_set(err, code, __VA_ARGS__), (err)->retry_after_s = (seconds), (enum status)(code))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        enum status tried = (call);                                                                \
        if (tried != WQ_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

void error_set(struct error *err, enum status status, const char *format, ...) PRINTF_LIKE(3);

bool errno_means_full(int number);

/* Describes errno as "cannot <what>: <reason>". A full disk gets its own status. */
void error_set_errno(struct error *err, const char *format, ...) PRINTF_LIKE(2);

#define FAIL_ERRNO(err, ...) (error_set_errno(err, __VA_ARGS__), error_status(err))

/* The status of an error that has been set, which is never WQ_OK. */
static inline enum status error_status(const struct error *err)
{
    return err->status == WQ_OK ? WQ_INTERNAL : err->status;
}

void error_prepend_key(struct error *err, const char *key);
void error_prepend_index(struct error *err, unsigned long index);

/* Passes `status` on. If it is an error, that is placed under a member or an item of the request.
 * The pointer so grows outwards as the parser unwinds. */
static inline enum status error_under(enum status status, struct error *err, const char *key)
{
    if (status != WQ_OK)
        error_prepend_key(err, key);
    return status;
}

static inline enum status error_under_index(enum status status, struct error *err,
                                            unsigned long index)
{
    if (status != WQ_OK)
        error_prepend_index(err, index);
    return status;
}

/* FAIL, for a fault in one member of the object at hand. */
#define FAIL_AT(err, key, ...) error_under(FAIL(err, WQ_INVALID, __VA_ARGS__), err, key)

const char *status_code(enum status status);
unsigned status_http(enum status status);

/* A code that we do not know is WQ_INTERNAL. */
enum status status_from_code(const char *code);

#endif

/* One HTTP request and its reply. This is the client's home of libcurl. */
#ifndef WARPQ_CLIENT_EXCHANGE_H
#define WARPQ_CLIENT_EXCHANGE_H

#include <stdio.h>

#include "client/access.h"

/* A form's field: a text, or the file at a path. */
struct part {
    const char *name;
    const char *text, *path;
    bool is_stream; /* It can be read only once, as a pipe can. "-" is then the standard input. */
};

struct call {
    const char *method; /* NULL for GET. */
    const char *target; /* The path and the query. */
    const char *json;   /* The body, unless it is a form. */
    const struct part *parts;
    size_t part_count;
    const char *key;     /* NULL, or the Idempotency-Key. */
    FILE *sink;          /* NULL, or it gets the body of a success. */
    bool may_empty_sink; /* To start a download over. */
    long limit_s;        /* 0, or how long the daemon may take before it counts as gone. */
    const char *title;   /* NULL, or what a progress bar is to call the transfer. */
};

struct answer {
    long status;
    long retry_after_s;
    char *body;         /* What did not go to the sink. The caller frees it, after an error too. */
    bool was_sent;      /* If only in part. */
    bool was_cut_short; /* Its body surely did not all go. */
    bool has_written;
};

/* It keeps its connection from one request to the next. */
struct exchange;

struct exchange *exchange_new(void);
void exchange_free(struct exchange *exchange);

/* WQ_OK for a reply of any status, WQ_UNAVAILABLE where trying again may help, and WQ_CANCELLED
 * after an interrupt. A request that changes something is not given up once it has all been sent,
 * so that the caller learns what there is to undo. */
enum status exchange_perform(struct exchange *exchange, const struct access *access,
                             const struct call *call, struct answer *answer, struct error *err);

/* Adds KEY=VALUE to the query of `*target`, unless `value` is NULL. */
void target_add(char **target, const char *key, const char *value);

#endif

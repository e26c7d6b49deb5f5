/* Answers a guest's `compile` from a cache, or by the compiler child, which it starts when first
 * needed. The cache lives here so that it outlives every guest. */
#ifndef WARPQ_WORKER_RANK_COMPILE_DESK_H
#define WARPQ_WORKER_RANK_COMPILE_DESK_H

#include "worker/compile/program_cache.h"
#include "worker/rank/child.h"

struct compile_desk {
    struct child compiler;
    struct child *guest;

    /* The question in hand, if `request_text` is set. */
    char *request_text;
    json_t *attempt;
    json_int_t serial;

    struct program_cache cache;
};

void compile_desk_init(struct compile_desk *desk, struct child *guest);

/* Starts the compiler if it is not running. */
enum status compile_desk_open(struct compile_desk *desk, struct error *err);

void compile_desk_ask(struct compile_desk *desk, const struct message *question);

/* Stops the compilation in hand if it is the attempt's, or if that is NULL. It gets no answer. */
void compile_desk_abandon(struct compile_desk *desk, const char *attempt);

#endif

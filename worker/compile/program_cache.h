/* The compiler's answers, by the text of their requests. The least recently used go first. */
#ifndef WARPQ_WORKER_COMPILE_PROGRAM_CACHE_H
#define WARPQ_WORKER_COMPILE_PROGRAM_CACHE_H

#include "proto/message.h"

/* It starts zeroed, and lasts as long as its process. */
struct program_cache {
    struct cached_program *newest;
};

/* Lent until the next `program_cache_add`. NULL if it is not there. */
const struct message *program_cache_find(struct program_cache *cache, const char *request_text);

/* Copies both, unless asking again might give another answer. */
void program_cache_add(struct program_cache *cache, const char *request_text,
                       const struct message *answer);

#endif

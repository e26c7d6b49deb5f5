#include "worker/compile/program_cache.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

#define CACHE_MAX_BYTES MIB(64)

enum {
    CACHE_MAX_PROGRAMS = 1024,
    JSON_OVERHEAD = 8, /* Roughly, a parsed tree's size over its text's. */
};

struct cached_program {
    struct cached_program *next;
    char *request_text;
    struct message answer;
    size_t bytes;
};

static void trim(struct program_cache *cache)
{
    struct cached_program **link = &cache->newest;
    for (size_t count = 0, bytes = 0; *link;) {
        struct cached_program *entry = *link;
        if (count < CACHE_MAX_PROGRAMS && bytes + entry->bytes <= CACHE_MAX_BYTES) {
            count++;
            bytes += entry->bytes;
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        free(entry->request_text);
        message_release(&entry->answer);
        free(entry);
    }
}

void program_cache_add(struct program_cache *cache, const char *request_text,
                       const struct message *answer)
{
    if (!json_is_true(json_member(json_member(answer->head, "program"), "repeatable")))
        return;
    struct cached_program *entry = NEW(struct cached_program);
    *entry = (struct cached_program){.next = cache->newest,
                                     .request_text = text_duplicate(request_text),
                                     .answer = message_copy(answer),
                                     .bytes = strlen(request_text) + answer->blob_bytes +
                                              JSON_OVERHEAD *
                                                  json_dumpb(answer->head, NULL, 0, JSON_COMPACT)};
    cache->newest = entry;
    trim(cache);
}

const struct message *program_cache_find(struct program_cache *cache, const char *request_text)
{
    for (struct cached_program **link = &cache->newest; *link; link = &(*link)->next) {
        struct cached_program *entry = *link;
        if (strcmp(entry->request_text, request_text) == 0) {
            *link = entry->next;
            entry->next = cache->newest;
            cache->newest = entry;
            return &entry->answer;
        }
    }
    return NULL;
}

#include "server/service/known_graphs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base.h"
#include "proto/clock.h"

/* A file's times move in ticks, or on some file systems in steps of up to two seconds. */
enum { MAX_TICK_US = 20000, MAX_STEP_US = 2000000, KNOWN_COUNT = 256 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* By the hash of the stamp. A newcomer takes the slot. */
static struct known_graph {
    char *stamp;
    json_t *binding;
} known[KNOWN_COUNT];

char *known_graphs_stamp(int fd, const char *owner, const char *reference_key)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return NULL;
    int64_t changed_us = (int64_t)file.st_ctim.tv_sec * 1000000 + file.st_ctim.tv_nsec / 1000;
    if (clock_wall_us() - changed_us < (file.st_ctim.tv_nsec ? MAX_TICK_US : MAX_STEP_US))
        return NULL;
    return text_format("%jx %jx %jx %jx %s %s", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
                       (uintmax_t)file.st_size, (uintmax_t)changed_us, owner, reference_key);
}

json_t *known_graphs_find(const char *stamp)
{
    const struct known_graph *slot = &known[hash_text(stamp) % KNOWN_COUNT];
    pthread_mutex_lock(&lock);
    json_t *binding =
        slot->stamp && strcmp(slot->stamp, stamp) == 0 ? json_deep_copy(slot->binding) : NULL;
    pthread_mutex_unlock(&lock);
    return binding;
}

void known_graphs_note(const char *stamp, const json_t *binding)
{
    struct known_graph *slot = &known[hash_text(stamp) % KNOWN_COUNT];
    pthread_mutex_lock(&lock);
    free(slot->stamp);
    json_decref(slot->binding);
    *slot = (struct known_graph){text_duplicate(stamp), json_deep_copy(binding)};
    pthread_mutex_unlock(&lock);
}

/* One simulated worker: the rank's and the executor's side of the protocol, with nothing behind it.
 * Its tasks take their turns, and each lasts the same time. */
#ifndef WARPQ_TESTS_SIMULATOR_PUPPET_H
#define WARPQ_TESTS_SIMULATOR_PUPPET_H

#include "proto/message.h"

#define PUPPET_FOREVER (UINT64_MAX / 2)

/* What all puppets share. */
struct troupe {
    uint64_t task_ns;
    int64_t finished, cancelled; /* Attempts, counted at their first members. */
    int64_t beats, beats_missed; /* The daemon's. */
    uint64_t longest_gap_ns;     /* Without one, at any puppet. */
};

struct puppet {
    struct troupe *troupe;
    int fd;
    struct message *line; /* Its tasks. The first has begun. */
    size_t tasks;
    uint64_t end_ns; /* Of the first; 0 while that waits for its gang. */
    uint64_t beat_heard_ns, beat_due_ns;
};

/* Dials the daemon that `access` names, and says hello. Takes over `identity`. */
enum status puppet_join(struct puppet *puppet, const json_t *access, json_t *identity,
                        struct error *err);

/* Call when its socket is readable. */
enum status puppet_hear(struct puppet *puppet, struct error *err);

/* Does what has fallen due. */
enum status puppet_tick(struct puppet *puppet, uint64_t now_ns, struct error *err);

/* Counts the silence since the daemon's last beat. Call at the end too, when no other will come. */
void puppet_end_gap(struct puppet *puppet, uint64_t now_ns);

void puppet_release(struct puppet *puppet);

#endif

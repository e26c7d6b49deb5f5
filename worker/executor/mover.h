/* The threads that move arrays between the host and the device, for all tasks, first come first
 * served: readers that copy in, writers that copy out, and those that sync files. Each reader and
 * writer has pinned buffers of its own, so together they are a ring that no task has to manage. */
#ifndef WARPQ_WORKER_EXECUTOR_MOVER_H
#define WARPQ_WORKER_EXECUTOR_MOVER_H

#include "worker/executor/array_io.h"
#include "worker/executor/vigil.h"
#include "worker/measure/meter.h"

#define MOVER_MAX_READERS 32

/* Bytes that have been sent and have not yet arrived, or been given up. */
typedef _Atomic uint64_t byte_count;

/* A task, as the mover knows it. It must last until nothing is under way. */
struct sender {
    struct meter *meter;
    struct fate *fate;
    byte_count under_way;
};

enum errand { ERRAND_LOAD, ERRAND_SAVE, ERRAND_COMMIT, ERRAND_COUNT };

struct parcel {
    enum errand errand;
    const struct array_io *io;
    char *memory;
    uint64_t offset, bytes;
    uint64_t width, pitch; /* Of its runs in the array, if it has gaps; see `struct runs`. */
    uint64_t after;        /* The device's memory is not touched before this mark. */
    byte_count *count;     /* If not NULL, the parcel is counted here too. */
};

struct team {
    struct mover *mover;
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct order *first, *last;
};

struct mover {
    /* Set these, then open it. */
    struct device *device;
    int readers;
    uint64_t piece_bytes;  /* At most. */
    bool take_turns;       /* Whoever sends a parcel moves it, a piece at a time. */
    struct bell *bells[2]; /* Rung when a count comes to zero. */

    char *staging; /* A piece for each lane. */
    atomic_int lanes_taken;
    struct bell silence;
    struct team teams[ERRAND_COUNT];
};

/* How many lanes the device must be opened with. */
int mover_lanes(int readers);

enum status mover_open(struct mover *mover, struct error *err);

/* A failure stops the sender, and nothing more is moved for one that is stopped. */
void mover_send(struct mover *mover, struct sender *sender, const struct parcel *parcel);

/* Gives up a stopped sender's parcels now, not when their turn comes. */
void mover_drop(struct mover *mover, struct sender *sender);

#endif

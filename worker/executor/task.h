/* One member's part of one attempt at a job: the plan, with memory and files for all its arrays. */
#ifndef WARPQ_WORKER_EXECUTOR_TASK_H
#define WARPQ_WORKER_EXECUTOR_TASK_H

#include "proto/message.h"
#include "proto/spec.h"
#include "worker/comm/comm.h"
#include "worker/executor/arena.h"
#include "worker/executor/array_io.h"

/* This member's part of one array. */
struct shard {
    struct range own;  /* The bytes of its own rows. */
    struct range held; /* The bytes that it has room for: its own, or all. */
    char *memory;      /* Of the first byte held. */
    enum { SHARD_EMPTY, SHARD_OWN_ROWS, SHARD_ALL_ROWS } contents;
    struct array_io source;
};

/* A step's memory beside its arrays. */
struct step_memory {
    char *partials; /* One for each member. */
    char *scratch;
};

struct task {
    struct gang gang;
    struct job_spec spec;
    struct shard *shards;      /* By array. */
    struct step_memory *steps; /* By step. */
    struct array_io *sinks;    /* By kept output. */

    /* Its own rows of each small output, in order: the blob of its `done` message. */
    char *small_outputs;
    size_t small_output_bytes;
};

/* `task` starts zeroed. The caller releases it, after an error too. */
enum status task_prepare(struct task *task, const struct message *message, struct arena *arena,
                         struct error *err);
void task_release(struct task *task);

/* Where the array's byte `offset` lies on the device. */
static inline char *shard_at(const struct shard *shard, uint64_t offset)
{
    return shard->memory + (offset - shard->held.first);
}

#endif

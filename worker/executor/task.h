/* One member's part of one attempt at a job: the plan, with memory and files for all its arrays. */
#ifndef WARPQ_WORKER_EXECUTOR_TASK_H
#define WARPQ_WORKER_EXECUTOR_TASK_H

#include "kernels/kernel.h"
#include "proto/message.h"
#include "proto/spec.h"
#include "worker/comm/comm.h"
#include "worker/executor/arena.h"
#include "worker/executor/array_io.h"
#include "worker/executor/console.h"

/* This member's part of one array. */
struct shard {
    struct range own;  /* The bytes of its own rows. */
    struct range held; /* The bytes that it has room for: its own, or all. */
    char *memory;      /* Of the first byte held. */
    enum { SHARD_EMPTY, SHARD_OWN_ROWS, SHARD_ALL_ROWS } contents;
    struct array_io source;
};

/* What a step has beside its arrays. */
struct step_state {
    char *partials; /* One for each member. */
    char *scratch;
    char *copies[OP_MAX_INPUTS]; /* For a kernel to spoil, of inputs that are needed again. */
    struct user_step *user;
    json_t *info;
};

/* A call that can be made again: a step's first, or its `finish`. */
struct replay {
    size_t metered_call;
    struct user_step *user; /* Or else the next two. */
    enum status (*run)(const struct op_call *, struct error *);
    struct op_call call;
    int64_t timed_launches;
    json_t *info; /* Borrowed; it gets their times. */
};

struct task {
    struct gang gang;
    struct job_spec spec;
    struct shard *shards;     /* By array. */
    struct step_state *steps; /* By step. */
    struct array_io *sinks;   /* By kept output. */
    size_t last_step;         /* That was begun. */

    struct arena *arena;
    struct buffer *buffers; /* All that it has there. */
    size_t buffer_count;

    struct replay *replays; /* In the order of the plain pass. */
    size_t replay_count;
    char *flush_memory;

    struct console console;
    bool spoils_executor;

    /* Its own rows of each small output, in order: the blob of its `done` message. */
    char *small_outputs;
    size_t small_output_bytes;
};

/* `task` starts zeroed. The caller releases it, after an error too. */
enum status task_unpack(struct task *task, const struct message *message, struct error *err);
enum status task_open_files(struct task *task, const char *folder, struct error *err);
void task_release(struct task *task);

/* Whether its kernels will be launched again. */
bool task_replays(const struct task *task);
void task_note_replay(struct task *task, struct replay replay);

/* The job's "info": the last step's, with each named step's under "steps". */
json_t *task_info(const struct task *task);

/* Where the array's byte `offset` lies on the device. */
static inline char *shard_at(const struct shard *shard, uint64_t offset)
{
    return shard->memory + (offset - shard->held.first);
}

#endif

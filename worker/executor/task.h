/* One member's part of one attempt at a job: the plan, with memory and files for all its arrays.
 * It belongs to one thread at a time; see line.h. */
#ifndef WARPQ_WORKER_EXECUTOR_TASK_H
#define WARPQ_WORKER_EXECUTOR_TASK_H

#include "proto/message.h"
#include "proto/spec.h"
#include "worker/comm/comm.h"
#include "worker/executor/arena.h"
#include "worker/executor/console.h"
#include "worker/executor/depot.h"
#include "worker/executor/itinerary.h"
#include "worker/executor/mover.h"
#include "worker/guest/inspect.h"

/* This member's part of one array. */
struct shard {
    struct range own;  /* The bytes of its own rows. */
    struct range held; /* The bytes that it needs: its own, or all. */
    bool kept;         /* As an output. */
    bool spilled;      /* It is computed, and waits for later passes in a file. */
    struct array_io source;

    /* If it lies on the device all at once, and not a chunk at a time. */
    bool at_once;
    char *memory; /* Of the first byte held. */
    enum { SHARD_EMPTY, SHARD_OWN_ROWS, SHARD_ALL_ROWS } contents;

    /* If it is to stay on the device after the task. */
    struct cache_entry entry;
    char version[CACHE_KEY_SIZE - 48]; /* The key, but for the range. Empty if it cannot stay. */
    uint64_t block_bytes;              /* 0 if it does not. */
    struct block *block;
    bool in_cache; /* The block holds it already. */
};

/* What a step has beside its arrays. */
struct step_state {
    size_t place;   /* In the itinerary. */
    char *partials; /* One for each member. Those of a user's kernel are ledgers. */
    char *scratch, *spare;
    char *seams;                  /* See halo.h. */
    void *first_arguments;        /* Of a solver's main kernel, on the host. */
    char *copies[OP_MAX_INPUTS];  /* For a kernel to spoil, of inputs that are needed again. */
    char *pieces[OP_MAX_OUTPUTS]; /* Where a user's kernel with `split` makes each piece. */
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

/* What a guest's checks on the card leave in the tray. */
struct checks {
    uint64_t stray_address;
    struct verdict verdicts[OP_MAX_OUTPUTS];
    uint64_t digest;                       /* One that is waited for. */
    uint64_t later_digests[OP_MAX_INPUTS]; /* Those that are not. */
};

/* Pinned memory for a task's small arrays. They are copied in the queue, and so wake no thread. */
struct tray {
    struct checks *checks; /* Set once the task may queue. The arrays follow them. */
    uint64_t used;
    struct parcel *saves; /* Whose `memory` lies here. */
    size_t save_count;
};

/* See unattended.h. */
struct unattended {
    struct step_state *step; /* NULL if there is none, or once it is concluded. */
    bool queued_behind;      /* Another's kernel, which had not ended. */
    bool started;
    uint64_t digests[OP_MAX_INPUTS]; /* What its cached inputs must come to, */
    size_t digest_count;
    uint64_t digests_mark; /* once this is reached. */
};

struct task {
    struct task *next, *next_closing; /* The line's. */
    struct message order;
    struct gang gang;
    struct job_spec spec;
    struct weight weight;

    struct shard *shards;     /* By array. */
    struct step_state *steps; /* By step. */
    struct array_io *sinks;   /* By kept output. */
    size_t last_step;         /* That was begun. */
    struct itinerary itinerary;

    struct block *arena;    /* All its memory that is not the cache's. */
    struct buffer *buffers; /* All that it has there. */
    size_t buffer_count;
    char *roll_call; /* A byte for each member, which they gather to wait for each other. */

    struct fate fate;
    struct meter meter;
    struct sender sender;
    byte_count completing; /* Of inputs that a step needs whole. */
    struct tray tray;
    bool reads_files; /* So its loads may run ahead of its turn. */
    bool must_drain;  /* The next pass may touch what the writers are still at. */
    int64_t began_us; /* When its turn came; 0 until then. */
    uint64_t mark;    /* The last that it queued. */

    struct replay *replays; /* In the order of the plain pass. */
    size_t replay_count;
    char *flush_memory;

    struct unattended unattended;
    struct console console;
    json_t *log;
    size_t compiler_log_bytes; /* At its start, and the same for every member of a gang. */
    bool shares_card;
    bool spoils_executor;
    bool left_gang_in_step; /* It was stopped where all members were. */

    /* Its own rows of each small output, in order. */
    char *small_outputs;
    size_t small_output_bytes;

    /* The closer's. */
    bool committed;
    int64_t seen_running_us; /* When last. */
    uint64_t resting_ns;     /* Since when all its work has been over. */
};

/* One that cannot be understood comes back stopped. */
struct task *task_new(struct message order, const struct instruments *instruments);

/* Its memory has gone back to the depot. */
void task_free(struct task *task);

/* For the main thread: what a guest has loaded for it. */
void task_close_programs(struct task *task);

/* Whether its kernels will be launched again. */
bool task_replays(const struct task *task);
void task_note_replay(struct task *task, struct replay replay);

/* The job's "info": the last step's, with each named step's under "steps". */
json_t *task_info(const struct task *task);

/* The step at a place in the itinerary. */
static inline const struct plan_step *task_step_at(const struct task *task, size_t place)
{
    return &task->spec.plan.steps[task->itinerary.order[place]];
}

static inline size_t task_index_of(const struct task *task, const struct plan_step *step)
{
    return (size_t)(step - task->spec.plan.steps);
}

static inline struct step_state *task_state_of(const struct task *task,
                                               const struct plan_step *step)
{
    return &task->steps[task_index_of(task, step)];
}

/* Where the array's byte `offset` lies on the device. */
static inline char *shard_at(const struct shard *shard, uint64_t offset)
{
    return shard->memory + (offset - shard->held.first);
}

#endif

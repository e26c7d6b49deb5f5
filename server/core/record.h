/* What is known of a job: its row in the database, and the source of every reply about it. */
#ifndef WARPQ_SERVER_CORE_RECORD_H
#define WARPQ_SERVER_CORE_RECORD_H

#include <stdbool.h>
#include <stdint.h>

#include "proto/backend.h"
#include "proto/error.h"
#include "proto/id.h"

/* A job that loses its worker this often fails: it may be what kills them. */
#define JOB_MAX_LOSSES 3

enum job_state {
    JOB_QUEUED,
    JOB_RUNNING,
    JOB_SUCCEEDED,
    JOB_FAILED,
    JOB_CANCELLED,
    JOB_STATE_COUNT
};

extern const char *const job_state_names[JOB_STATE_COUNT + 1];

/* The strings are owned. Those after `op` are JSON, spliced into replies as they stand.
 * A time of 0 has not come, and a NULL is not known. */
struct job_record {
    int64_t seq; /* The order of submission. */
    char id[ID_SIZE];
    enum job_state state;
    enum backend wanted_backend, backend;
    bool user_code;
    int64_t gpus, priority;
    int64_t attempts, losses;
    int64_t submitted_us, started_us, finished_us;
    char *owner, *op;
    char *labels, *workers, *error, *outputs, *info, *metrics, *log;
    char *warnings;        /* From the reading of its files. */
    char *trace;           /* See server/formats/trace.h. */
    char awaited[ID_SIZE]; /* A job that it waits for, or empty. It is not stored. */
};

enum job_event {
    JOB_DISPATCHED,  /* An attempt has begun. */
    JOB_RETURNED,    /* Its worker left before its turn, or politely: the attempt does not count. */
    JOB_INTERRUPTED, /* The daemon restarted under it, which is no fault of the job's. */
    JOB_LOST,        /* Its worker died with it in hand. */
};

/* Moves a live job between the queue and a worker. */
void record_apply(struct job_record *record, enum job_event event, int64_t now_us);

void record_fail(struct job_record *record, const struct error *failure, int64_t now_us);

/* What a job fails with when one that it reads has ended in that state. */
enum status job_dependency_failed(const char *parent_id, enum job_state state, struct error *err);

bool record_has_ended(const struct job_record *record);
struct job_record record_copy(const struct job_record *record);
void record_release(struct job_record *record);

#endif

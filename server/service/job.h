/* A live job: queued, running, or with its end on the way to the disk. Everybody sees a job's final
 * state only once that is durable; then the job leaves memory. */
#ifndef WARPQ_SERVER_SERVICE_JOB_H
#define WARPQ_SERVER_SERVICE_JOB_H

#include "proto/spec.h"
#include "server/core/record.h"
#include "server/service/service.h"

struct job_output {
    char name[OUTPUT_NAME_SIZE];
    struct shape shape;
};

struct job {
    struct job_record record;
    struct service *service;
    struct ticket ticket;
    double timeout_s;
    char *work; /* See proto/work.h. */
    size_t work_bytes;
    struct job_output *outputs;
    size_t output_count;

    struct attempt *attempt; /* While workers have it. */
    bool unsaved;            /* Its state has changed since it was last stored. */
    bool ending;
    struct waiter *waiters;
};

/* Takes over `record`. Its request gave `spec`. This touches nothing else, so any thread may call
 * it. */
struct job *job_new(struct service *service, struct job_record *record, const char *request,
                    size_t request_bytes, const struct job_spec *spec);
void job_free(struct job *job);

/* Makes a stored job live, and queues it. */
void job_admit(struct job *job);
struct job *job_find(const struct service *service, const char *owner, const char *id);

void job_apply(struct job *job, enum job_event event);

/* Stores the record as it is now. Nothing waits for that: a restart queues the job in any case. */
void job_save(struct job *job);

/* Answers with the job once it has ended, or after `seconds`, which may be INFINITY. */
void job_await(struct job *job, struct asker *asker, double seconds);

/* The job's end is durable: answers those who wait, and frees it. */
void job_retire(struct job *job);

#endif

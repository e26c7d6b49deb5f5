/* A live job: queued, running, or with its end on the way to the disk. Everybody sees a job's final
 * state only once that is durable; then the job leaves memory. */
#ifndef WARPQ_SERVER_SERVICE_JOB_H
#define WARPQ_SERVER_SERVICE_JOB_H

#include "proto/spec.h"
#include "server/service/packed_work.h"
#include "server/service/users.h"
#include "server/store/job_search.h"

struct job_output {
    char name[OUTPUT_NAME_SIZE];
    struct shape shape;
    char graph_id[ID_SIZE];
};

struct id_list {
    struct id_item {
        char text[ID_SIZE];
    } * items;
    size_t count;
};

void id_list_add(struct id_list *list, const char *id);

struct job {
    struct job_record record;
    struct service *service;
    struct user *user;
    uint64_t memory_bytes; /* Its part of the user's `queue_bytes`, besides its work's. */
    struct ticket ticket;
    char *labels; /* Names and values in turn, each with its NUL; then an empty name. */
    double timeout_s;
    struct packed_work work;
    struct job_output *outputs;
    size_t output_count;

    bool has_pins;          /* Others cannot be deleted for its sake. */
    struct id_list parents; /* That have not ended. */
    struct id_list children;

    bool held;               /* It is out of the queue for its parents' sake. */
    struct attempt *attempt; /* While workers have it. */
    bool unsaved;            /* Its state has changed since it was last stored. */
    bool ending;
    struct waiter *waiters;
};

/* Takes over `record`. Its request gave `spec`. This touches nothing else, so any thread may call
 * it. */
struct job *job_new(struct service *service, struct user *user, struct job_record *record,
                    const char *request, size_t request_bytes, const struct job_spec *spec);
void job_free(struct job *job);

/* For a job that has been planned anew: what workers are sent, and what the scheduler goes by. */
void job_take_work(struct job *job, struct job *from);

/* Makes a job that has its `seq` live. It is not queued yet. */
void job_admit(struct job *job);

/* An `owner` of NULL is anybody. */
struct job *job_find(const struct service *service, const char *owner, const char *id);

/* The filter's state is not compared. */
bool job_matches(const struct job *job, const struct job_filter *filter);

/* The live jobs that match. The caller frees the list. */
struct job **job_find_all(const struct service *service, const struct job_filter *filter,
                          size_t *count);

void job_apply(struct job *job, enum job_event event);

/* Stores the record as it is now. Nothing waits for that: a restart queues the job in any case. */
void job_save(struct job *job);

/* Takes it from among the live, and frees it. */
void job_retire(struct job *job);

#endif

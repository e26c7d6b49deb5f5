/* The right of one attempt's workers to its files by HTTP: to read what its plan reads, and to
 * write what it makes. They prove it with a secret that dies with the attempt. */
#ifndef WARPQ_SERVER_SERVICE_GRANT_H
#define WARPQ_SERVER_SERVICE_GRANT_H

#include <pthread.h>
#include <stdatomic.h>

#include "server/service/job.h"

struct grant {
    char attempt[ID_SIZE]; /* First, to be the tree's key. */
    char capability[SECRET_SIZE];
    const char *folder;
    char *work; /* See proto/work.h. */
    size_t work_bytes;
    atomic_bool revoked;
    atomic_int holders;
    bool was_used;

    /* For grant_files.c. The plan is made only once a worker asks for a file. */
    pthread_mutex_t lock;
    struct job_spec spec;
    struct grant_file *files;
    pthread_mutex_t sync_lock;
    struct error sync_failure;
};

/* Replaces the `folder_mark` in a joining worker's identity with `remote_data`, and is that. */
bool grant_note_sight(const struct service *service, json_t *identity);

/* NULL if every member sees the folder. Else the task's `head` gets the capability. */
struct grant *grant_new(const struct job *job, const char *attempt, struct seat *const *seats,
                        json_t *head);

/* No write begins after this. `*grant` may be NULL, and is afterwards. */
void grant_revoke(struct grant **grant, uv_loop_t *loop);

/* These are for any thread but the loop's. What is found is held until it is released. */
enum status grant_find(const char *attempt, const char *capability, struct grant **grant,
                       struct error *err);
enum status grant_check(const struct grant *grant, struct error *err);
void grant_release(struct grant *grant);

#endif

/* Jobs that one asker waits for. */
#ifndef WARPQ_SERVER_SERVICE_PARTY_H
#define WARPQ_SERVER_SERVICE_PARTY_H

#include "server/service/job.h"

/* The answer is the job; {"jobs"} in order; or {"cancelled"}, a count. */
enum party_form { PARTY_ONE, PARTY_LIST, PARTY_CANCELLED };

/* Add at most `count` jobs, then await them or disband it. */
struct party *party_new(struct asker *asker, size_t count, enum party_form form);
void party_add(struct party *party, struct job *job);
void party_add_ended(struct party *party, const struct job_record *record);

/* A record that the store call now ending has read, of a job that may be live. */
void party_add_stored(struct party *party, const struct job_record *record);

/* Answers once all have ended, or after `seconds`. INFINITY is for jobs that are bound to end soon,
 * and that wait is never cut short. */
void party_await(struct party *party, double seconds);

/* The same for jobs whose commit was lazy, and the answer waits until that is on the disk. If it
 * cannot be, the answer is a failure, and jobs that are new are cancelled. */
void party_await_durably(struct party *party, double seconds, bool jobs_are_new);

/* Frees it without an answer. */
void party_disband(struct party *party, bool cancel_jobs);

/* The job has ended, and is about to be freed. */
void party_hear_end(struct job *job);

#endif

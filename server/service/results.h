/* Joins what the members of a gang sent with their `done` into the job's results. */
#ifndef WARPQ_SERVER_SERVICE_RESULTS_H
#define WARPQ_SERVER_SERVICE_RESULTS_H

#include "server/service/job.h"
#include "server/store/data_table.h"

/* Each output with its name, its shape and a new id; a small one has room for its bytes. */
struct data_rows results_prepare(const struct job *job);

/* Fills in the small outputs. */
enum status results_take_rows(const struct message *dones, int members, struct data_rows *outputs,
                              struct error *err);

/* What a job has to tell, whether or not it succeeded, as JSON. Any of it may be NULL. */
struct account {
    char *info, *log, *trace;
    char *metrics; /* But for its times. */
};

struct account results_account(const struct message *dones, int members);

#endif

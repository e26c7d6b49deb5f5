/* Joins what the members of a gang sent with their `done` into the job's results. */
#ifndef WARPQ_SERVER_SERVICE_RESULTS_H
#define WARPQ_SERVER_SERVICE_RESULTS_H

#include "server/service/job.h"
#include "server/store/data_table.h"

/* Gives each output its name and shape, and a small one its bytes. The caller releases `outputs`,
 * after an error too. */
enum status results_outputs(const struct job *job, const struct message *dones,
                            struct data_rows *outputs, struct error *err);

/* What a job has to tell, whether or not it succeeded. Any of it may be NULL. */
struct account {
    json_t *info, *log;
    json_t *metrics; /* But for its times. */
};

struct account results_account(const struct message *dones, int members);

#endif

/* Deletes an ended job with all that is its own, for its user or for retention. */
#ifndef WARPQ_SERVER_STORE_JOB_REMOVAL_H
#define WARPQ_SERVER_STORE_JOB_REMOVAL_H

#include "server/store/data_table.h"

/* Appends the arrays and graphs that go with it to `gone`; their files are the caller's to discard
 * after the commit. WQ_CONFLICT, with nothing changed, if a live job needs it. */
enum status job_remove(struct database *database, const struct job_record *record,
                       struct data_rows *gone, struct error *err);

#endif

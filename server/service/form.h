/* Submits the job that a form describes, with its files as inputs. */
#ifndef WARPQ_SERVER_SERVICE_FORM_H
#define WARPQ_SERVER_SERVICE_FORM_H

#include "server/service/spool.h"
#include "server/service/submit.h"

/* Takes over `spool`, whose body is complete. Answers as `submit_jobs` does. */
void form_submit(struct asker *asker, struct spool *spool, struct submit_terms terms);

#endif

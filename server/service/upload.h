/* Stores the file in a request's body as an array. */
#ifndef WARPQ_SERVER_SERVICE_UPLOAD_H
#define WARPQ_SERVER_SERVICE_UPLOAD_H

#include "server/service/spool.h"

/* Takes over `spool`, whose body is complete: a file, or a form of one file and more options.
 * Answers with the stored array. */
void upload_store(struct asker *asker, struct spool *spool, struct import_options options);

#endif

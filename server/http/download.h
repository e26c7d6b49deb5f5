/* Replies made of an array. The kernel sends a file that is already the reply; anything else is
 * printed off the loop, a piece at a time, as fast as the client reads. */
#ifndef WARPQ_SERVER_HTTP_DOWNLOAD_H
#define WARPQ_SERVER_HTTP_DOWNLOAD_H

#include "server/http/request.h"

/* An asker's `deliver`. */
void download_start(struct asker *asker, struct open_array *array);

#endif

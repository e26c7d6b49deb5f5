/* Replies made of an array. They are printed off the loop, a piece at a time, as fast as the client
 * reads. Not by sendfile, which would stall the loop on a file that is not in the page cache. */
#ifndef WARPQ_SERVER_HTTP_DOWNLOAD_H
#define WARPQ_SERVER_HTTP_DOWNLOAD_H

#include "server/http/request.h"

/* An asker's `deliver`. It answers as the request's `wish` says, or refuses an array that cannot
 * be given so. The request has its response on return. */
void download_start(struct asker *asker, struct open_array *array);

#endif

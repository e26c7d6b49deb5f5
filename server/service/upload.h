/* Spools a file to disk as it arrives, then imports and stores it. Memory stays bounded, the loop
 * never touches the disk, and an upload that does not succeed leaves nothing. */
#ifndef WARPQ_SERVER_SERVICE_UPLOAD_H
#define WARPQ_SERVER_SERVICE_UPLOAD_H

#include "server/formats/reader.h"
#include "server/service/service.h"

struct upload;

struct upload *upload_begin(struct asker *asker, struct import_options options,
                            void (*has_room)(struct asker *));

/* Returns how many bytes it took. If that is not all, offer the rest after `has_room`. */
size_t upload_feed(struct upload *upload, const char *bytes, size_t size);

/* Call one of these, once. Either frees the upload; the first answers with the stored array. */
void upload_finish(struct upload *upload);
void upload_abandon(struct upload *upload);

#endif

/* Takes in a body as it arrives: a form's fields, or one file. Files go to the disk off the loop,
 * and memory stays bounded however large they are. */
#ifndef WARPQ_SERVER_SERVICE_SPOOL_H
#define WARPQ_SERVER_SERVICE_SPOOL_H

#include "server/service/incoming.h"

/* How far `spool_append` may overrun the room, for a parser that holds bytes back. */
#define SPOOL_SLACK_BYTES KIB(64)

/* It has a file, or else text. */
struct field {
    char *name; /* NULL for a body that is no form. */
    struct incoming *file;
    char *text; /* It ends in NUL, and may hold others. */
    size_t text_bytes;
};

struct fields {
    struct field *items;
    size_t count;
};

struct spool;

struct spool *spool_new(struct asker *asker, void (*has_room)(struct asker *));

/* If it has none, `has_room` will be called. */
size_t spool_room(struct spool *spool);

void spool_begin_field(struct spool *spool, const char *name, bool is_file);
void spool_append(struct spool *spool, const char *bytes, size_t size);

/* No reply can go out before a body's end, so the first refusal is kept, and the rest dropped. */
void spool_refuse(struct spool *spool, const struct error *refusal);

/* Embed this in a struct that holds what is made of the fields. */
struct spool_reader {
    /* Off the loop, once all is on the disk. It may take as long as it needs. */
    enum status (*read)(struct spool_reader *, struct fields, struct error *);

    /* Then on the loop; also with a failure from before `read`. A file that it takes from its
     * field, leaving NULL, is its own to free. */
    void (*done)(struct spool_reader *, struct fields, const struct error *failure);
};

/* Call one of these, once. Either frees the spool. */
void spool_finish(struct spool *spool, struct spool_reader *reader);
void spool_abandon(struct spool *spool);

#endif

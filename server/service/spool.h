/* Takes in a body as it arrives: a form's fields, or one file. Files go to the disk off the loop,
 * and memory stays bounded however large they are. */
#ifndef WARPQ_SERVER_SERVICE_SPOOL_H
#define WARPQ_SERVER_SERVICE_SPOOL_H

#include "server/service/incoming.h"

/* It has two: one fills while the other is written. */
#define SPOOL_BUFFER_BYTES MIB(1)

/* How far `spool_append` may overrun the room, for a parser that holds bytes back, and a body's
 * end. */
#define SPOOL_SLACK_BYTES KIB(128)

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

/* Before the body: claims room for what it announces, which may be 0. See room.h. */
enum status spool_expect(struct spool *spool, uint64_t bytes, bool may_repeat, struct error *err);

/* If it has none, `has_room` will be called. */
size_t spool_room(struct spool *spool);

void spool_begin_field(struct spool *spool, const char *name, bool is_file);
void spool_append(struct spool *spool, const char *bytes, size_t size);

/* The first refusal is kept, its own or another's, and all that comes after is dropped. */
void spool_refuse(struct spool *spool, const struct error *refusal);
const struct error *spool_refusal(const struct spool *spool); /* NULL if there is none. */

/* Of the fields that are no files, which stay in memory. */
uint64_t spool_text_bytes(const struct spool *spool);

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

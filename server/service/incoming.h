/* A file that came in a request, on its way to being a stored array or graph. Unless it gets there,
 * it leaves nothing. */
#ifndef WARPQ_SERVER_SERVICE_INCOMING_H
#define WARPQ_SERVER_SERVICE_INCOMING_H

#include "server/formats/import.h"
#include "server/service/service.h"
#include "server/store/data_table.h"

struct incoming {
    const struct service *service;
    int64_t quota_bytes; /* Its user's, which only the loop may read. */
    char *paths[2];      /* As it came, and converted. */
    uint64_t size;
    bool is_npy; /* Any other is converted, so it need never reach the disk. */
    struct import_options options;
    bool converted;
    struct data_row row; /* It has its id from the start, and the rest once it is imported. */
    bool committed;      /* Set this once its row is. */
};

struct incoming *incoming_new(const struct asker *asker);
void incoming_free(struct incoming *file);

/* Sets the option `name` from a user's text, which must last until the file is imported. */
extern const char *const incoming_options[];
enum status incoming_set_option(struct import_options *options, const char *name, const char *value,
                                struct error *err);

/* These block. A file that is empty must be appended nothing, to exist. */
enum status incoming_append(struct incoming *file, const void *bytes, size_t size,
                            struct error *err);
enum status incoming_read(const struct incoming *file, void *bytes, size_t size, uint64_t offset,
                          struct error *err);
enum status incoming_import(struct incoming *file, struct error *err);

/* Of its bytes and its options. Importing may change the bytes, so this comes first. */
enum status incoming_hash(const struct incoming *file, uint64_t *hash, struct error *err);

/* In a store call. */
enum status incoming_adopt(const struct incoming *file, struct database *database,
                           const struct asker *asker, struct error *err);

#endif

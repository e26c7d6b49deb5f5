/* The stored format. Step i takes a database from version i to version i + 1. A step that has been
 * released never changes; a new format is a new step. */
#ifndef WARPQ_SERVER_STORE_SCHEMA_H
#define WARPQ_SERVER_STORE_SCHEMA_H

#include <stdint.h>

#include "server/store/database.h"

/* Ends with NULL. */
extern const char *const schema_steps[];

/* It is 0 for an empty database. One that is beyond the steps is refused. */
enum status schema_version(struct database *database, const char *const *steps, int64_t *version,
                           struct error *err);

/* Applies the steps that the database lacks: all of them or none. */
enum status schema_migrate(struct database *database, const char *const *steps, struct error *err);

#endif

/* The SQLite file. One thread uses it at a time: the main thread while starting, then the store's.
 */
#ifndef WARPQ_SERVER_STORE_DATABASE_H
#define WARPQ_SERVER_STORE_DATABASE_H

#include <stdint.h>

#include "proto/error.h"

#define DATABASE_FILE "warpq.db"

struct database;

/* Creates or migrates it. One that a later warpq wrote is refused, untouched; so is a missing or
 * empty one in a folder that `has_arrays`. */
enum status database_open(const char *folder, bool has_arrays, struct database **database,
                          struct error *err);

/* A backup's, only to read it. */
enum status database_open_copy(const char *folder, struct database **database, struct error *err);
void database_close(struct database *database);

/* Whether any call has failed for that reason. */
bool database_is_damaged(const struct database *database);

/* For statements without parameters or results, such as BEGIN. */
enum status database_execute(struct database *database, const char *sql, struct error *err);

/* Either ends a transaction. */
enum status database_commit(struct database *database, struct error *err);
void database_roll_back(struct database *database);

/* Between transactions: whether the next commits return without waiting for the disk. */
enum status database_set_lazy(struct database *database, bool lazy, struct error *err);

/* Sends what lazy commits wrote on its way to the disk, so that the next sync has less to wait for.
 */
void database_start_sync(struct database *database);

/* Waits until every commit so far is on the disk. */
enum status database_sync(struct database *database, struct error *err);

/* The bytes in the file that deleted rows have left for new ones. */
enum status database_spare_bytes(struct database *database, uint64_t *bytes, struct error *err);

/* Gives up to that many such pages back to the disk. `*is_done` once few are left. */
enum status database_shrink(struct database *database, int64_t pages, bool *is_done,
                            struct error *err);

/* Between transactions: moves the log into the file, so that the log's room can be used again. That
 * ends a freeze. */
void database_empty_log(struct database *database);

/* Between transactions. The first puts every commit so far into the file, and keeps later ones out
 * of it, so that any thread can copy it from `*fd`. The second fails if that did not last. */
enum status database_freeze(struct database *database, const char *folder, int *fd, uint64_t *bytes,
                            struct error *err);
enum status database_thaw(struct database *database, struct error *err);

#endif

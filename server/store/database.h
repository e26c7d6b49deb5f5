/* The SQLite file. One thread uses it at a time: the main thread while starting, then the store's.
 */
#ifndef WARPQ_SERVER_STORE_DATABASE_H
#define WARPQ_SERVER_STORE_DATABASE_H

#include "proto/error.h"

struct database;

/* Creates or migrates it. One that a later warpq wrote is refused, untouched. */
enum status database_open(const char *folder, struct database **database, struct error *err);
void database_close(struct database *database);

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

#endif

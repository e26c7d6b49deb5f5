/* The files of a backup: a state folder within the state folder, with a copy of the database and
 * hard links to the arrays, which never change. It gets its name once it is whole and on the disk.
 * All of these block. */
#ifndef WARPQ_SERVER_STORE_SNAPSHOT_H
#define WARPQ_SERVER_STORE_SNAPSHOT_H

#include <stdbool.h>
#include <stdint.h>

#include "proto/error.h"

#define SNAPSHOT_FOLDER "backup"

/* It starts zeroed, but for `folder`. */
struct snapshot {
    const char *folder; /* The state folder. */
    int database_fd;    /* Set these two with `database_freeze`. */
    uint64_t database_bytes;
    uint64_t files, file_bytes, missing_files;
    _Atomic bool is_abandoned; /* Any thread may set it, to end the work early. */
};

/* While the database is frozen. */
enum status snapshot_copy_database(struct snapshot *snapshot, struct error *err);

/* No array's file may have been removed since the freeze. It replaces the backup before. */
enum status snapshot_complete(struct snapshot *snapshot, struct error *err);

/* Removes what an unfinished one has left. */
void snapshot_sweep(const char *folder);

#endif

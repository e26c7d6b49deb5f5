/* The files of the state folder. A file enters arrays/ before the commit that names it, and leaves
 * after the commit that forgets it; what a crash strands in between is swept at the next start. */
#ifndef WARPQ_SERVER_STORE_FOLDER_H
#define WARPQ_SERVER_STORE_FOLDER_H

#include <dirent.h>
#include <uv.h>

#include "server/store/data_table.h"

/* Creates the folder and locks it for this process's lifetime. It changes nothing in a folder that
 * exists. The caller frees `*absolute`. */
enum status folder_claim(const char *path, char **absolute, struct error *err);

/* Once its database has been accepted: makes what it lacks. A new `mark` is left in the folder,
 * which tells it from any other at the same path on another host. */
enum status folder_furnish(const char *folder, char mark[ID_SIZE], struct error *err);

/* Acts on the path of something in the folder. */
enum status folder_within(const char *folder, const char *name,
                          enum status (*action)(const char *path, struct error *),
                          struct error *err);

/* The second gives the next name that is of our own making, and so ours to remove, or NULL. */
enum status folder_list(const char *folder, const char *name, DIR **entries, struct error *err);
const char *folder_next_own(DIR *entries);

bool folder_has_arrays(const char *folder);

/* While nothing is being written. */
enum status folder_sweep_incoming(const char *folder, struct error *err);

/* Where its file lies, if it has one. The caller frees it. */
char *folder_path_of(const char *folder, const struct data_row *row);

/* In a store call: adds `row` to the catalogue. If it has a file, the synced file `from` becomes
 * that. If the call fails, discard both that file and the row's. */
enum status folder_adopt(const char *folder, struct database *database, const char *owner,
                         const struct data_row *row, const char *from, struct error *err);

/* The same in two parts, so that many rows share one sync. Both belong to the one store call. */
enum status folder_adopt_unsynced(const char *folder, struct database *database, const char *owner,
                                  const struct data_row *row, const char *from, struct error *err);
enum status folder_sync_adopted(const char *folder, const struct data_row *rows, size_t count,
                                struct error *err);

/* Opens the row's file. The caller closes `*fd`, after an error too. */
enum status folder_open(const char *folder, const struct data_row *row, int *fd, struct error *err);

/* Removes a file, if it is there, off the loop. Takes over `path`. */
void folder_discard(uv_loop_t *loop, char *path);

#endif

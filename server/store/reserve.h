/* Keeps room on a disk that fills, so that jobs can still end and users can still delete. A file of
 * ballast holds the room, and gives it up to a commit that would fail without it. New things are
 * refused while less than as much again is free. */
#ifndef WARPQ_SERVER_STORE_RESERVE_H
#define WARPQ_SERVER_STORE_RESERVE_H

#include <stdint.h>

#include "server/store/database.h"

struct reserve {
    int fd;
    uint64_t size; /* Of the whole ballast. It is 0 until the reserve is open. */
    uint64_t held;
    uint64_t free_bytes; /* At the last look, less what has been let in since. */
    uint64_t looked_ns;
    bool is_off_limits; /* To the transaction at hand. */
};

/* Opens it empty, so that a start has all of its room to work in. */
enum status reserve_open(struct reserve *reserve, const char *folder, struct error *err);
void reserve_close(struct reserve *reserve);

/* Takes back as much of the ballast as the disk allows. False if that is not all. */
bool reserve_fill(struct database *database);

/* False if it has none to give. The last quarter is only for a commit that `frees` room. */
bool reserve_give_up(struct reserve *reserve, bool frees);

/* In a store call: WQ_DISK_FULL unless the database may grow by that much. The results of work that
 * is done may take some of the ballast's room. */
enum status reserve_admit_new(struct database *database, uint64_t bytes, struct error *err);
enum status reserve_admit_results(struct database *database, uint64_t bytes, struct error *err);

/* On any thread: the same for a new file. */
enum status reserve_admit_file(const char *folder, uint64_t bytes, struct error *err);

/* NaN if the disk does not say. */
double reserve_free_bytes(const struct database *database);

#endif

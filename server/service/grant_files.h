/* The files that a grant covers. They are numbered: the plan's outputs, then its arrays. Positions
 * count from an array's first element. All these calls block, and many threads may make them. */
#ifndef WARPQ_SERVER_SERVICE_GRANT_FILES_H
#define WARPQ_SERVER_SERVICE_GRANT_FILES_H

#include "proto/path_file.h"
#include "proto/runs.h"
#include "server/service/grant.h"

enum grant_file_kind { FILE_CLOSED, FILE_STORED, FILE_USERS, FILE_OUTPUT, FILE_SPILL };

struct grant_file {
    enum grant_file_kind kind;
    struct grant *grant;
    const struct plan_array *array;
    struct path_file open; /* Only a user's has more than its `fd`. */
    uint64_t origin;       /* Where its first element lies. */
};

/* Opens or creates it, the first time. It lasts while the grant is held. */
enum status grant_file_get(struct grant *grant, uint64_t number, const struct grant_file **file,
                           struct error *err);

/* Refuses a range, of at least one byte, that may not be read or written. */
enum status grant_file_admit(const struct grant_file *file, struct runs runs, struct range range,
                             bool to_write, struct error *err);

/* Within a range that was admitted. */
enum status grant_file_read(const struct grant_file *file, struct runs runs, struct range range,
                            char *to, struct error *err);
enum status grant_file_write(const struct grant_file *file, struct runs runs, struct range range,
                             const char *from, struct error *err);

/* Sets the disk going on a range that is now written. */
void grant_file_start_sync(const struct grant_file *file, struct runs runs, struct range range);

enum status grant_file_sync(const struct grant_file *file, struct error *err);

/* WQ_BAD_INPUT if it is a user's, and has been written to since it was opened. */
enum status grant_file_check(const struct grant_file *file, struct error *err);

/* Once nobody holds the grant. */
void grant_files_close(struct grant *grant);

#endif

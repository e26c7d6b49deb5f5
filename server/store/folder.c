#include "server/store/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/folder_mark.h"
#include "proto/graph_file.h"
#include "proto/npy.h"
#include "proto/state.h"

enum status folder_within(const char *folder, const char *name,
                          enum status (*action)(const char *path, struct error *),
                          struct error *err)
{
    char *path = text_format("%s/%s", folder, name);
    enum status status = action(path, err);
    free(path);
    return status;
}

static enum status lock_forever(const char *path, struct error *err)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, "open %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) == 0)
        return WQ_OK;
    enum status status =
        errno == EWOULDBLOCK
            ? FAIL(err, WQ_CONFLICT, "another warpqd is using this state folder: it holds %s", path)
            : FAIL_ERRNO(err, "lock %s", path);
    close(fd);
    return status;
}

enum status folder_claim(const char *path, char **absolute, struct error *err)
{
    TRY(folder_make(path, err));
    TRY(folder_within(path, STATE_LOCK_FILE, lock_forever, err));
    *absolute = realpath(path, NULL);
    return *absolute ? WQ_OK : FAIL_ERRNO(err, "resolve %s", path);
}

/* Without it the daemon still starts, and its workers use HTTP. */
static void leave_mark(const char *folder, const char *mark)
{
    struct error ignored;
    char *path = text_format("%s/" STATE_LOCK_FILE, folder);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    free(path);
    if (fd < 0)
        return;
    folder_mark_write(fd, mark, &ignored);
    close(fd);
}

enum status folder_furnish(const char *folder, char mark[ID_SIZE], struct error *err)
{
    TRY(folder_within(folder, STATE_ARRAYS, folder_make, err));
    TRY(folder_within(folder, STATE_INCOMING, folder_make, err));
    id_generate(mark);
    leave_mark(folder, mark);
    return folder_sync(folder, err);
}

enum status folder_list(const char *folder, const char *name, DIR **entries, struct error *err)
{
    char *path = text_format("%s/%s", folder, name);
    *entries = opendir(path);
    enum status status = *entries ? WQ_OK : FAIL_ERRNO(err, "list %s", path);
    free(path);
    return status;
}

const char *folder_next_own(DIR *entries)
{
    for (const struct dirent *entry = readdir(entries); entry; entry = readdir(entries))
        if (strspn(entry->d_name, "0123456789abcdef") == ID_SIZE - 1)
            return entry->d_name;
    return NULL;
}

bool folder_has_arrays(const char *folder)
{
    DIR *entries = NULL;
    struct error ignored;
    if (folder_list(folder, STATE_ARRAYS, &entries, &ignored) != WQ_OK)
        return false;
    bool has_arrays = folder_next_own(entries) != NULL;
    closedir(entries);
    return has_arrays;
}

enum status folder_sweep_incoming(const char *folder, struct error *err)
{
    DIR *entries = NULL;
    TRY(folder_list(folder, STATE_INCOMING, &entries, err));
    for (const char *name = folder_next_own(entries); name; name = folder_next_own(entries))
        unlinkat(dirfd(entries), name, 0);
    closedir(entries);
    return WQ_OK;
}

char *folder_path_of(const char *folder, const struct data_row *row)
{
    return (row->is_graph ? state_graph_path : state_array_path)(folder, row->id);
}

static enum status check_length(const char *path, const struct data_row *row, struct error *err)
{
    struct stat file;
    uint64_t length = row->is_graph ? graph_label_offsets(&row->facts).end
                                    : npy_header_for(&row->shape).size + shape_bytes(&row->shape);
    if (stat(path, &file) != 0)
        return FAIL_ERRNO(err, "find %s", path);
    if ((uint64_t)file.st_size != length)
        return FAIL(err, WQ_INTERNAL, "%s is damaged: it has %" PRIu64 " bytes, not %" PRIu64, path,
                    (uint64_t)file.st_size, length);
    return WQ_OK;
}

/* A store call that runs again finds the file already moved. */
static enum status move_in(const char *from, const char *to, const struct data_row *row,
                           struct error *err)
{
    if (access(to, F_OK) != 0 && rename(from, to) != 0)
        return FAIL_ERRNO(err, "move %s into place", from);
    return check_length(to, row, err);
}

enum status folder_open(const char *folder, const struct data_row *row, int *fd, struct error *err)
{
    char *path = folder_path_of(folder, row);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    enum status status = *fd >= 0 ? check_length(path, row, err) : FAIL_ERRNO(err, "open %s", path);
    free(path);
    return status;
}

enum status folder_adopt_unsynced(const char *folder, struct database *database, const char *owner,
                                  const struct data_row *row, const char *from, struct error *err)
{
    if (data_row_has_file(row)) {
        char *to = folder_path_of(folder, row);
        enum status status = move_in(from, to, row, err);
        free(to);
        TRY(status);
    }
    return data_table_insert(database, owner, row, err);
}

enum status folder_sync_adopted(const char *folder, const struct data_row *rows, size_t count,
                                struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (data_row_has_file(&rows[i]))
            return folder_within(folder, STATE_ARRAYS, folder_sync, err);
    return WQ_OK;
}

enum status folder_adopt(const char *folder, struct database *database, const char *owner,
                         const struct data_row *row, const char *from, struct error *err)
{
    TRY(folder_adopt_unsynced(folder, database, owner, row, from, err));
    return folder_sync_adopted(folder, row, 1, err);
}

static void on_discarded(uv_fs_t *request)
{
    uv_fs_req_cleanup(request);
    free(request);
}

void folder_discard(uv_loop_t *loop, char *path)
{
    uv_fs_t *request = NEW(uv_fs_t);
    if (uv_fs_unlink(loop, request, path, on_discarded) < 0)
        on_discarded(request);
    free(path);
}

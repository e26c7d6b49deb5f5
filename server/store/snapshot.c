#include "server/store/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/log.h"
#include "proto/state.h"
#include "server/store/folder.h"

#define DRAFT_FOLDER SNAPSHOT_FOLDER ".new"
#define OLD_FOLDER SNAPSHOT_FOLDER ".old"
#define BLOCK_BYTES MIB(1)

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *walk)
{
    (void)file, (void)type, (void)walk;
    (void)remove(path);
    return 0;
}

void snapshot_sweep(const char *folder)
{
    static const char *const names[] = {DRAFT_FOLDER, OLD_FOLDER};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *path = text_format("%s/%s", folder, names[i]);
        (void)nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
        free(path);
    }
}

static enum status check_wanted(const struct snapshot *snapshot, struct error *err)
{
    return snapshot->is_abandoned ? FAIL(err, WQ_UNAVAILABLE, "the daemon is stopping") : WQ_OK;
}

/* Each block is sent on its way at once, or the daemon's own syncs might wait for gigabytes. */
static enum status copy_blocks(const struct snapshot *snapshot, int to, char *block,
                               struct error *err)
{
    for (uint64_t at = 0; at < snapshot->database_bytes; at += BLOCK_BYTES) {
        size_t size = min_u64(snapshot->database_bytes - at, BLOCK_BYTES);
        TRY(check_wanted(snapshot, err));
        TRY(file_read_at(snapshot->database_fd, block, size, at, err));
        TRY(file_stream_at(to, block, size, at, err));
    }
    return file_sync(to, err);
}

static enum status copy_to(const struct snapshot *snapshot, const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, "create %s", path);
    char *block = alloc_zeroed(1, BLOCK_BYTES);
    enum status status = copy_blocks(snapshot, fd, block, err);
    free(block);
    close(fd);
    return status;
}

enum status snapshot_copy_database(struct snapshot *snapshot, struct error *err)
{
    snapshot_sweep(snapshot->folder);
    TRY(folder_within(snapshot->folder, DRAFT_FOLDER "/" STATE_ARRAYS, folder_make, err));
    char *path = text_format("%s/" DRAFT_FOLDER "/" DATABASE_FILE, snapshot->folder);
    enum status status = copy_to(snapshot, path, err);
    free(path);
    return status;
}

struct linking {
    struct snapshot *snapshot;
    char *draft;
    int folder_fd;
};

/* One file that somebody has removed by hand must not keep all the rest from being saved. */
static enum status link_file(struct snapshot *snapshot, const char *from, const char *to,
                             struct error *err)
{
    struct stat file;
    if (link(from, to) == 0 && stat(to, &file) == 0) {
        snapshot->files++;
        snapshot->file_bytes += (uint64_t)file.st_size;
        return WQ_OK;
    }
    if (errno != ENOENT)
        return FAIL_ERRNO(err, "make a hard link to %s", from);
    log_warning("the backup lacks %s, which is missing", from);
    snapshot->missing_files++;
    return WQ_OK;
}

static enum status link_row(void *context, const struct data_row *row, struct error *err)
{
    const struct linking *linking = context;
    TRY(check_wanted(linking->snapshot, err));
    if (!data_row_has_file(row))
        return WQ_OK;
    char *from = folder_path_of(linking->snapshot->folder, row);
    char *to = folder_path_of(linking->draft, row);
    enum status status = link_file(linking->snapshot, from, to, err);
    free(from);
    free(to);
    return status;
}

static enum status link_arrays(struct linking *linking, struct error *err)
{
    struct database *copy = NULL;
    TRY(database_open_copy(linking->draft, &copy, err));
    enum status status = data_table_visit(copy, link_row, linking, err);
    database_close(copy);
    return status;
}

static enum status complete(struct linking *linking, struct error *err)
{
    int fd = linking->folder_fd;
    TRY(link_arrays(linking, err));
    /* It too is only ever replaced, never changed. */
    if (linkat(fd, STATE_TOKEN_FILE, fd, DRAFT_FOLDER "/" STATE_TOKEN_FILE, 0) != 0 &&
        errno != ENOENT)
        return FAIL_ERRNO(err, "make a hard link to " STATE_TOKEN_FILE);
    TRY(folder_within(linking->draft, STATE_ARRAYS, folder_sync, err));
    TRY(folder_sync(linking->draft, err));
    if ((renameat(fd, SNAPSHOT_FOLDER, fd, OLD_FOLDER) != 0 && errno != ENOENT) ||
        renameat(fd, DRAFT_FOLDER, fd, SNAPSHOT_FOLDER) != 0)
        return FAIL_ERRNO(err, "give the backup its name");
    return file_sync(fd, err);
}

enum status snapshot_complete(struct snapshot *snapshot, struct error *err)
{
    int fd = open(snapshot->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "open %s", snapshot->folder);
    struct linking linking = {snapshot, text_format("%s/" DRAFT_FOLDER, snapshot->folder), fd};
    enum status status = complete(&linking, err);
    free(linking.draft);
    close(fd);
    return status;
}

#include "proto/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "proto/base.h"

enum status file_read_at(int fd, void *bytes, size_t size, uint64_t offset, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got == 0)
            return FAIL(err, WQ_BAD_INPUT, "the file is cut off: it has no byte %" PRIu64,
                        offset + done);
        if (got < 0 && errno != EINTR)
            return FAIL_ERRNO(err, "read a file");
        done += got > 0 ? (size_t)got : 0;
    }
    return WQ_OK;
}

enum status file_write_at(int fd, const void *bytes, size_t size, uint64_t offset,
                          struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = pwrite(fd, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (put < 0 && errno != EINTR)
            return FAIL_ERRNO(err, "write a file");
        done += put > 0 ? (size_t)put : 0;
    }
    return WQ_OK;
}

void file_start_sync(int fd, size_t size, uint64_t offset)
{
    /* Only a hint: a failed write-back shows in the sync. */
    (void)sync_file_range(fd, (off_t)offset, (off_t)size, SYNC_FILE_RANGE_WRITE);
}

enum status file_stream_at(int fd, const void *bytes, size_t size, uint64_t offset,
                           struct error *err)
{
    TRY(file_write_at(fd, bytes, size, offset, err));
    file_start_sync(fd, size, offset);
    return WQ_OK;
}

enum status file_sync(int fd, struct error *err)
{
    return fsync(fd) == 0 ? WQ_OK : FAIL_ERRNO(err, "sync a file to disk");
}

enum status folder_sync(const char *path, struct error *err)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "open %s", path);
    enum status status = file_sync(fd, err);
    close(fd);
    return status;
}

enum status folder_check_room(const char *path, uint64_t bytes, struct error *err)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0 || disk.f_blocks == 0 ||
        bytes <= (uint64_t)disk.f_bavail * disk.f_frsize)
        return WQ_OK;
    return FAIL(err, WQ_DISK_FULL,
                "the job needs %" PRIu64 " bytes in the state folder, and %" PRIu64 " are free",
                bytes, (uint64_t)disk.f_bavail * disk.f_frsize);
}

enum status folder_make(const char *path, struct error *err)
{
    char *prefix = text_format("%s/", path);
    enum status status = WQ_OK;
    for (char *end = strchr(prefix + 1, '/'); end && status == WQ_OK; end = strchr(end + 1, '/')) {
        *end = '\0';
        if (mkdir(prefix, 0700) != 0 && errno != EEXIST)
            status = FAIL_ERRNO(err, "make the folder %s", prefix);
        *end = '/';
    }
    free(prefix);
    return status;
}

static enum status write_draft(const char *draft, const char *text, struct error *err)
{
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, "create %s", draft);
    enum status status = file_write_at(fd, text, strlen(text), 0, err);
    if (status == WQ_OK)
        status = file_sync(fd, err);
    close(fd);
    return status;
}

enum status file_replace(const char *path, const char *text, struct error *err)
{
    char *draft = text_format("%s.new", path);
    enum status status = write_draft(draft, text, err);
    if (status == WQ_OK && rename(draft, path) != 0)
        status = FAIL_ERRNO(err, "replace %s", path);
    free(draft);
    return status;
}

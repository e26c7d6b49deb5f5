#include "proto/folder_mark.h"

#include <sys/stat.h>

#include "proto/file.h"

/* A mark is followed by its file's inode, which a shared file system shows alike on all hosts and a
 * copy does not keep. */
enum status folder_mark_write(int fd, const char mark[ID_SIZE], struct error *err)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return FAIL_ERRNO(err, "examine a file");
    uint64_t inode = file.st_ino;
    TRY(file_write_at(fd, mark, ID_SIZE - 1, 0, err));
    TRY(file_write_at(fd, &inode, sizeof inode, ID_SIZE - 1, err));
    return file_sync(fd, err);
}

bool folder_mark_read(int fd, char mark[ID_SIZE])
{
    struct stat file;
    struct error err;
    uint64_t inode = 0;
    mark[ID_SIZE - 1] = '\0';
    return file_read_at(fd, mark, ID_SIZE - 1, 0, &err) == WQ_OK &&
           file_read_at(fd, &inode, sizeof inode, ID_SIZE - 1, &err) == WQ_OK &&
           fstat(fd, &file) == 0 && file.st_ino == inode;
}

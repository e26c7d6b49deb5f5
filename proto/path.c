#include "proto/path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base.h"

/* A name at a time, as many clusters run a Linux that has no openat2. Returns an errno. */
static int walk(char *names, int *fd)
{
    int failure = 0;
    *fd = open("/", O_PATH | O_CLOEXEC);
    while (names && !failure) {
        const char *name = strsep(&names, "/");
        /* Without O_NONBLOCK, opening a pipe would wait for its writer. */
        int flags = names ? O_PATH | O_DIRECTORY : O_RDONLY | O_NONBLOCK | O_NOCTTY;
        int next = openat(*fd, name, flags | O_NOFOLLOW | O_CLOEXEC);
        failure = next < 0 ? errno : 0;
        close(*fd);
        *fd = next;
    }
    return failure;
}

enum status path_open_resolved(const char *path, int *fd, struct error *err)
{
    char *names = text_duplicate(path + 1);
    int failure = walk(names, fd);
    free(names);
    if (failure == ELOOP || failure == ENOTDIR)
        return FAIL(err, WQ_BAD_INPUT,
                    "cannot open %.300s: a link or a file has taken the place of a part of it",
                    path);
    if (failure)
        return FAIL(err, WQ_BAD_INPUT, "cannot open %.300s: %s", path, strerror(failure));
    struct stat file;
    if (fstat(*fd, &file) != 0 || !S_ISREG(file.st_mode))
        return FAIL(err, WQ_BAD_INPUT, "%.300s is not a regular file", path);
    return WQ_OK;
}

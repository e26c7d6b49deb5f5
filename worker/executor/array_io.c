#include "worker/executor/array_io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/npy.h"

/* A shorter run, such as a tile's row, waits in the page cache to be written with its neighbours.
 */
#define MIN_STREAMED_BYTES KIB(256)

static enum status memory_read(const struct array_io *io, struct range range, void *to,
                               struct error *err)
{
    (void)err;
    memcpy(to, io->bytes + (range.first - io->origin), range.count);
    return WQ_OK;
}

static enum status memory_write(const struct array_io *io, struct range range, const void *from,
                                struct error *err)
{
    (void)err;
    memcpy(io->bytes + (range.first - io->origin), from, range.count);
    return WQ_OK;
}

void array_io_wrap(struct array_io *io, void *bytes, uint64_t offset)
{
    static const struct array_io_ops ops = {.read = memory_read, .write = memory_write};
    *io = (struct array_io){.ops = &ops, .bytes = bytes, .origin = offset};
}

static enum status disk_read(const struct array_io *io, struct range range, void *to,
                             struct error *err)
{
    return file_read_at(io->fd, to, range.count, io->origin + range.first, err);
}

static enum status disk_write(const struct array_io *io, struct range range, const void *from,
                              struct error *err)
{
    return (range.count < MIN_STREAMED_BYTES ? file_write_at : file_stream_at)(
        io->fd, from, range.count, io->origin + range.first, err);
}

static enum status disk_commit(const struct array_io *io, struct error *err)
{
    return file_sync(io->fd, err);
}

static void disk_close(struct array_io *io)
{
    close(io->fd);
}

void array_io_adopt(struct array_io *io, int fd, uint64_t origin)
{
    static const struct array_io_ops ops = {
        .read = disk_read, .write = disk_write, .commit = disk_commit, .close = disk_close};
    *io = (struct array_io){.ops = &ops, .fd = fd, .origin = origin};
}

static enum status disk_open(struct array_io *io, const char *path, int flags, uint64_t origin,
                             struct error *err)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_ERRNO(err, "open %s on the worker, which must see the daemon's folder", path);
    array_io_adopt(io, fd, origin);
    return WQ_OK;
}

enum status array_io_open(struct array_io *io, const char *path, uint64_t origin, struct error *err)
{
    return disk_open(io, path, O_RDONLY, origin, err);
}

enum status array_io_create(struct array_io *io, const char *path, const struct shape *shape,
                            bool write_header, struct error *err)
{
    struct npy_header header = npy_header_for(shape);
    TRY(disk_open(io, path, O_RDWR | O_CREAT, header.size, err));
    return write_header ? file_write_at(io->fd, header.bytes, header.size, 0, err) : WQ_OK;
}

void array_io_close(struct array_io *io)
{
    if (io->ops && io->ops->close)
        io->ops->close(io);
    io->ops = NULL;
}

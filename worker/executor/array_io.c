#include "worker/executor/array_io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/npy.h"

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
    return (range.count < FILE_MIN_STREAMED_BYTES ? file_write_at : file_stream_at)(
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
        return FAIL_ERRNO(err, "open %s on the worker", path);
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

static enum status http_commit(const struct array_io *io, struct error *err)
{
    return remote_ask(&io->remote, "sync", NULL, 0, err);
}

void array_io_reach(struct array_io *io, struct remote remote)
{
    static const struct array_io_ops ops = {.commit = http_commit};
    *io = (struct array_io){.ops = &ops, .remote = remote};
}

enum status array_io_move(const struct array_io *io, struct runs runs, struct range range,
                          char *host, bool writes, struct error *err)
{
    /* One request for all the runs, since each costs a round trip. */
    if (io->remote.url)
        return writes ? remote_write(&io->remote, runs, range, host, err)
                      : remote_read(&io->remote, runs, range, host, err);
    for (uint64_t done = 0; done < range.count;) {
        struct range stretch =
            runs_first_stretch(runs, (struct range){range.first + done, range.count - done});
        TRY(writes ? io->ops->write(io, stretch, host + done, err)
                   : io->ops->read(io, stretch, host + done, err));
        done += stretch.count;
    }
    return WQ_OK;
}

void array_io_close(struct array_io *io)
{
    if (io->ops && io->ops->close)
        io->ops->close(io);
    io->ops = NULL;
}

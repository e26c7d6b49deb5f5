#include "server/formats/source.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "proto/base.h"
#include "server/formats/parallel.h"
#include "server/formats/tuned.h"

#define LARGE_READ_BYTES TUNED(MIB(12), 300)

enum status source_open(struct source *source, int fd, uint64_t max_unpacked_bytes,
                        struct error *err)
{
    int own = lseek(fd, 0, SEEK_SET) == 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    source->file = own >= 0 ? gzdopen(own, "r") : NULL;
    if (!source->file) {
        enum status status = FAIL_ERRNO(err, "read the file");
        if (own >= 0)
            close(own);
        return status;
    }
    source->fd = own;
    source->max_unpacked_bytes = max_unpacked_bytes;
    gzbuffer(source->file, TUNED(KIB(128), 64));
    return WQ_OK;
}

void source_close(struct source *source)
{
    if (source->file)
        gzclose(source->file);
    source->file = NULL;
}

/* One core copies from the page cache more slowly than many parse. */
static enum status read_on_all_cores(struct source *source, void *to, size_t size, size_t *got,
                                     struct error *err)
{
    struct stat file;
    off_t at = gztell(source->file);
    if (fstat(source->fd, &file) != 0)
        return FAIL_ERRNO(err, "read the file");
    *got = min_u64(size, file.st_size > at ? (uint64_t)(file.st_size - at) : 0);
    TRY(parallel_read(source->fd, to, *got, (uint64_t)at, err));
    return gzseek(source->file, (off_t)*got, SEEK_CUR) >= 0 ? WQ_OK
                                                            : FAIL_ERRNO(err, "read the file");
}

enum status source_read(struct source *source, void *to, size_t size, size_t *got,
                        struct error *err)
{
    int code = Z_OK;
    if (size >= LARGE_READ_BYTES && !source_is_packed(source))
        return read_on_all_cores(source, to, size, got, err);
    *got = gzfread(to, 1, size, source->file);
    gzerror(source->file, &code);
    if (code == Z_ERRNO)
        return FAIL_ERRNO(err, "read the file");
    if (code != Z_OK)
        return FAIL(err, WQ_INVALID, "the gzip file is %s",
                    code == Z_BUF_ERROR ? "cut off" : "damaged");
    if (source_is_packed(source) && (uint64_t)gztell(source->file) > source->max_unpacked_bytes)
        return FAIL(err, WQ_TOO_LARGE,
                    "the gzip file unpacks to more than the limit of %" PRIu64 " bytes",
                    source->max_unpacked_bytes);
    return WQ_OK;
}

enum status source_rewind(struct source *source, struct error *err)
{
    return gzrewind(source->file) == 0 ? WQ_OK : FAIL_ERRNO(err, "read the file again");
}

bool source_is_packed(const struct source *source)
{
    return !gzdirect(source->file);
}

enum status source_verify(struct source *source, struct error *err)
{
    char rest[KIB(16)];
    for (size_t got = sizeof rest; got == sizeof rest && source_is_packed(source);)
        TRY(source_read(source, rest, sizeof rest, &got, err));
    return WQ_OK;
}

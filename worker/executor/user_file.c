#include "worker/executor/user_file.h"

#include "proto/base.h"
#include "proto/path_file.h"

enum status user_file_open(const struct plan_array *array, struct array_io *io, char *version,
                           size_t version_size, struct error *err)
{
    if (io->remote.url)
        return remote_ask(&io->remote, "open", version, version_size, err);
    struct path_file file;
    TRY(path_file_open(array, &file, err));
    array_io_adopt(io, file.fd, array->file.offset);
    io->modified_ns = file.modified_ns;
    text_copy(version, version_size, file.version);
    return WQ_OK;
}

enum status user_file_check(const struct plan_array *array, const struct array_io *io,
                            struct error *err)
{
    return io->remote.url ? remote_ask(&io->remote, "check", NULL, 0, err)
                          : path_file_check(array, io->fd, io->modified_ns, err);
}

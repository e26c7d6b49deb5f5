/* The host end of an array: where its elements are read from or written to. Offsets count bytes
 * from the first element. Several threads may move different bytes at once. */
#ifndef WARPQ_WORKER_EXECUTOR_ARRAY_IO_H
#define WARPQ_WORKER_EXECUTOR_ARRAY_IO_H

#include "worker/executor/remote.h"

struct array_io {
    const struct array_io_ops *ops; /* NULL until it is open. */
    char *bytes;                    /* NULL for a file. */
    int fd;
    uint64_t origin;      /* Memory: the offset of `bytes`. A file: where the first element lies. */
    int64_t modified_ns;  /* Of a user's file, when it was opened. */
    struct remote remote; /* Zeroed, unless the daemon holds the file for us. */
};

/* A remote file has only `commit`, and is read and written by `array_io_move`. */
struct array_io_ops {
    enum status (*read)(const struct array_io *, struct range, void *to, struct error *);
    enum status (*write)(const struct array_io *, struct range, const void *from, struct error *);
    enum status (*commit)(const struct array_io *, struct error *); /* Makes a file durable. */
    void (*close)(struct array_io *);
};

/* `bytes` holds the array from `offset` on, and is borrowed. */
void array_io_wrap(struct array_io *io, void *bytes, uint64_t offset);

/* Takes over `fd`. */
void array_io_adopt(struct array_io *io, int fd, uint64_t origin);

/* The file is opened or created when it is first used. */
void array_io_reach(struct array_io *io, struct remote remote);

enum status array_io_open(struct array_io *io, const char *path, uint64_t origin,
                          struct error *err);

/* Every member of a gang creates the same file, and one of them writes its header. It can be read
 * back. */
enum status array_io_create(struct array_io *io, const char *path, const struct shape *shape,
                            bool write_header, struct error *err);

/* Reads into `host`, or writes from it, a range of a part that may have gaps. */
enum status array_io_move(const struct array_io *io, struct runs runs, struct range range,
                          char *host, bool writes, struct error *err);

/* Takes one that never opened. */
void array_io_close(struct array_io *io);

#endif

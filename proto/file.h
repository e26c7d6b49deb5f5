/* Whole reads and durable writes. These block: the daemon calls them off its loop. */
#ifndef WARPQ_PROTO_FILE_H
#define WARPQ_PROTO_FILE_H

#include <stddef.h>
#include <stdint.h>

#include "proto/error.h"

/* A file that ends early is WQ_BAD_INPUT. */
enum status file_read_at(int fd, void *bytes, size_t size, uint64_t offset, struct error *err);
enum status file_write_at(int fd, const void *bytes, size_t size, uint64_t offset,
                          struct error *err);

/* Writes, and sets the disk going at once, so that the final sync has little left to do. */
enum status file_stream_at(int fd, const void *bytes, size_t size, uint64_t offset,
                           struct error *err);

enum status file_sync(int fd, struct error *err);
enum status folder_sync(const char *path, struct error *err);

/* Makes a folder and its parents, for the owner alone. */
enum status folder_make(const char *path, struct error *err);

/* Readers see the old text or the new, never a part. The file's mode is 0600. */
enum status file_replace(const char *path, const char *text, struct error *err);

#endif

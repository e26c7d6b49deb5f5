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

/* A shorter run, such as a tile's row, had better wait in the page cache for its neighbours. */
#define FILE_MIN_STREAMED_BYTES (256 << 10)

/* Sets the disk going on what is written, so that the final sync has little left to do. */
void file_start_sync(int fd, size_t size, uint64_t offset);

/* Writes, and starts the sync. */
enum status file_stream_at(int fd, const void *bytes, size_t size, uint64_t offset,
                           struct error *err);

enum status file_sync(int fd, struct error *err);
enum status folder_sync(const char *path, struct error *err);

/* WQ_DISK_FULL unless the state folder has that much free. */
enum status folder_check_room(const char *path, uint64_t bytes, struct error *err);

/* Makes a folder and its parents, for the owner alone. */
enum status folder_make(const char *path, struct error *err);

/* Readers see the old text or the new, never a part. The file's mode is 0600. */
enum status file_replace(const char *path, const char *text, struct error *err);

#endif

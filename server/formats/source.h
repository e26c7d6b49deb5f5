/* A user's file as a run of bytes from its start, unpacked if it is gzipped. It blocks. */
#ifndef WARPQ_SERVER_FORMATS_SOURCE_H
#define WARPQ_SERVER_FORMATS_SOURCE_H

#include <stddef.h>
#include <stdint.h>

#include "proto/error.h"

/* What a gzip file may unpack to, unless the caller says otherwise. Text is longer than its array.
 */
#define SOURCE_MAX_BYTES ((uint64_t)256 << 30)

struct source {
    struct gzFile_s *file;
    int fd; /* That of `file`. */
    uint64_t max_unpacked_bytes;
};

/* `fd` stays the caller's, but its position moves. Close the source after an error too. */
enum status source_open(struct source *source, int fd, uint64_t max_unpacked_bytes,
                        struct error *err);
void source_close(struct source *source);

/* `*got` is under `size` only at the end. Damaged or cut-off gzip is WQ_INVALID. */
enum status source_read(struct source *source, void *to, size_t size, size_t *got,
                        struct error *err);
enum status source_rewind(struct source *source, struct error *err);

bool source_is_packed(const struct source *source);

/* Reads a gzip file to its end, where its checksum is. */
enum status source_verify(struct source *source, struct error *err);

#endif

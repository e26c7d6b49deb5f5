/* Shares a run of items among the cores. How it is sliced depends on its length alone, so what is
 * built slice by slice comes out the same on every machine. */
#ifndef WARPQ_SERVER_FORMATS_PARALLEL_H
#define WARPQ_SERVER_FORMATS_PARALLEL_H

#include <stddef.h>
#include <stdint.h>

#include "proto/error.h"

enum { MAX_SLICES = 64 };

struct slice {
    size_t index;
    uint64_t first, end;
};

typedef void slice_function(void *context, struct slice slice);

/* From 1 to MAX_SLICES. */
size_t parallel_slices(uint64_t items);

/* Both return when all slices are done. The caller is one of the threads. */
void parallel_run(uint64_t items, slice_function *function, void *context);
void parallel_run_in(size_t slices, uint64_t items, slice_function *function, void *context);

/* For up to MAX_SLICES slices of one item each, on at most `threads`. The caller collects them in
 * order while the others work on. Once `collect` gives false, later slices may never be run. */
void parallel_run_collecting(size_t slices, size_t threads, slice_function *function,
                             bool (*collect)(void *context, size_t index), void *context);

/* Turns a count for each slice into where that slice's share begins, and gives the total. */
uint64_t slices_add_up(uint64_t counts[MAX_SLICES]);

/* As file_read_at and file_stream_at. */
enum status parallel_read(int fd, void *bytes, size_t size, uint64_t offset, struct error *err);
enum status parallel_write(int fd, const void *bytes, size_t size, uint64_t offset,
                           struct error *err);

#endif

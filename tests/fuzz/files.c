#include "tests/fuzz/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "proto/file.h"
#include "proto/npy.h"
#include "server/formats/tuned.h"
#include "server/service/incoming.h"
#include "tests/fuzz/exports.h"

/* Above SMALL_ARRAY_BYTES, so that both ways to store an array are taken. */
#define MAX_BYTES KIB(96)

struct sample {
    const uint8_t *bytes;
    size_t size;
    struct import_options options;
    bool gzip, utf16, twice;
};

struct outcome {
    enum status status;
    struct error err;
    struct import import;
    struct open_array stored;
};

static void take_options(struct sample *sample, char *query)
{
    for (char *value = NULL; (value = strsep(&query, "&"));) {
        const char *name = strsep(&value, "=");
        sample->gzip |= strcmp(name, "gzip") == 0;
        sample->utf16 |= strcmp(name, "utf16") == 0;
        sample->twice |= strcmp(name, "twice") == 0;
        if (value && *value && names_find(incoming_options, name) >= 0)
            incoming_set_option(&sample->options, name, value, &(struct error){0});
    }
}

static int write_sample(const struct sample *sample)
{
    int fd = memfd_create("upload", 0);
    gzFile out = gzdopen(dup(fd), sample->gzip ? "w1" : "wT");
    REQUIRE(out);
    if (sample->utf16)
        gzputs(out, "\xff\xfe");
    for (size_t i = 0; sample->utf16 && i < sample->size; i++)
        gzwrite(out, (uint8_t[]){sample->bytes[i], 0}, 2);
    if (!sample->utf16)
        gzfwrite(sample->bytes, 1, sample->size, out);
    REQUIRE(gzclose(out) == Z_OK);
    return fd;
}

static uint64_t size_of(int fd)
{
    struct stat file;
    REQUIRE(fstat(fd, &file) == 0);
    return (uint64_t)file.st_size;
}

static void import_sample(const struct sample *sample, struct outcome *outcome)
{
    struct import *import = &outcome->import;
    char *spare = fuzz_scratch_path();
    int fd = write_sample(sample);
    outcome->status = import_file(fd, size_of(fd), &sample->options, spare, import, &outcome->err);
    if (import->converted) {
        close(fd);
        fd = open(spare, O_RDONLY);
        unlink(spare);
    }
    free(spare);
    outcome->stored = (struct open_array){import->shape, import->bytes, .fd = fd};
}

static void release(struct outcome *outcome)
{
    open_array_release(&outcome->stored);
    json_decref(outcome->import.warnings);
}

/* The caller frees them. */
static void *stored_bytes(const struct outcome *outcome, uint64_t *size)
{
    const struct open_array *stored = &outcome->stored;
    struct error err;
    *size = stored->bytes ? shape_bytes(&stored->shape) : size_of(stored->fd);
    if (stored->bytes)
        return alloc_copy(stored->bytes, *size);
    void *bytes = alloc_zeroed(1, *size);
    REQUIRE_OK(file_read_at(stored->fd, bytes, *size, 0, &err), &err);
    return bytes;
}

/* Of two faults in a file, the size of a block may decide which is met first. */
static void compare(const struct outcome *one, const struct outcome *other)
{
    REQUIRE((one->status == WQ_OK) == (other->status == WQ_OK));
    if (one->status != WQ_OK)
        return;
    REQUIRE(one->import.shape.dtype == other->import.shape.dtype);
    REQUIRE(shape_same_dims(&one->import.shape, &other->import.shape));
    REQUIRE(json_equal(one->import.warnings, other->import.warnings));
    uint64_t sizes[2];
    void *bytes[] = {stored_bytes(one, &sizes[0]), stored_bytes(other, &sizes[1])};
    REQUIRE(sizes[0] == sizes[1] && memcmp(bytes[0], bytes[1], sizes[0]) == 0);
    free(bytes[0]);
    free(bytes[1]);
}

static void check_accepted(const struct sample *sample, const struct outcome *outcome)
{
    const struct import *import = &outcome->import;
    const struct shape *shape = &import->shape;
    struct error err;
    for (size_t i = 0; i < json_array_size(import->warnings); i++)
        REQUIRE(json_string_length(json_array_get(import->warnings, i)) > 0);
    REQUIRE(sample->options.as != (import->is_graph ? AS_ARRAY : AS_GRAPH));
    if (import->is_graph) {
        uint64_t bytes = size_of(outcome->stored.fd);
        REQUIRE(bytes <= MAX_BYTES && bytes == graph_label_offsets(&import->graph).end);
        fuzz_check_graph(outcome->stored.fd, &import->graph);
        return;
    }
    REQUIRE_OK(shape_check(shape, &err), &err);
    REQUIRE(!sample->options.has_dtype || shape->dtype == sample->options.dtype);
    REQUIRE(shape_bytes(shape) <= max_u64(MAX_BYTES, sample->size));
    REQUIRE(shape_is_small(shape)
                ? import->bytes != NULL
                : size_of(outcome->stored.fd) == npy_header_for(shape).size + shape_bytes(shape));
    fuzz_check_array(&outcome->stored);
}

static void try_sample(const struct sample *sample)
{
    struct outcome small = {0};
    tuned_small = true;
    import_sample(sample, &small);
    tuned_small = false;
    if (small.status == WQ_OK)
        check_accepted(sample, &small);
    else
        fuzz_check_refusal(small.status, &small.err);
    if (sample->twice) {
        struct outcome shipped = {0};
        import_sample(sample, &shipped);
        compare(&small, &shipped);
        release(&shipped);
    }
    release(&small);
}

int fuzz_import(const uint8_t *data, size_t size, const char *mark, enum import_as as)
{
    const uint8_t *end = size > 0 && *data == '?' ? memchr(data, '\n', size) : NULL;
    size_t skipped = end ? (size_t)(end + 1 - data) : 0;
    struct sample sample = {
        data + skipped, size - skipped,
        .options = {.as = as, .max_bytes = MAX_BYTES, .max_unpacked_bytes = MIB(1)}};
    if (mark && !memmem(sample.bytes, min_u64(sample.size, 64), mark, strlen(mark)))
        return 0;
    char *query = fuzz_text(data + (end != NULL), end ? skipped - 2 : 0);
    take_options(&sample, query);
    try_sample(&sample);
    free(query);
    return 0;
}

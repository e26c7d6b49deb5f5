#include "server/service/grant_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernels/ops.h"
#include "proto/file.h"
#include "proto/npy.h"
#include "proto/state.h"
#include "proto/work.h"

static size_t file_count(const struct grant *grant)
{
    return grant->spec.plan.output_count + grant->spec.plan.array_count;
}

static enum status plan_once(struct grant *grant, struct error *err)
{
    if (grant->files)
        return WQ_OK;
    enum status status = work_unpack(grant->work, grant->work_bytes, op_table, &grant->spec, err);
    if (status == WQ_OK) {
        grant->files = alloc_zeroed(file_count(grant), sizeof *grant->files);
    } else {
        spec_release(&grant->spec);
        grant->spec = (struct job_spec){0};
    }
    return status;
}

static enum status open_stored(struct grant_file *file, struct error *err)
{
    const struct plan_array *array = file->array;
    bool is_part = array->origin == ARRAY_PART;
    char *path = (is_part ? state_graph_path : state_array_path)(file->grant->folder, array->id);
    file->origin = is_part ? graph_part_offset(&array->graph->facts, array->part)
                           : npy_header_for(&array->shape).size;
    file->open.fd = open(path, O_RDONLY | O_CLOEXEC);
    enum status status = file->open.fd >= 0 ? WQ_OK : FAIL_ERRNO(err, "open %s", path);
    free(path);
    return status;
}

/* A spill needs no name. Nor may an output keep one if the attempt has ended meanwhile, since its
 * files may have been removed already. */
static enum status create(struct grant_file *file, uint64_t number, struct error *err)
{
    const struct grant *grant = file->grant;
    char *path = state_incoming_path(grant->folder, grant->attempt, number);
    file->open.fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    enum status status = file->open.fd >= 0 ? WQ_OK : FAIL_ERRNO(err, "create %s", path);
    if (file->kind == FILE_SPILL || grant->revoked)
        unlink(path);
    free(path);
    TRY(status);
    struct npy_header header = npy_header_for(&file->array->shape);
    file->origin = header.size;
    return file_write_at(file->open.fd, header.bytes, header.size, 0, err);
}

static enum status open_file(struct grant_file *file, uint64_t number, struct error *err)
{
    const struct plan *plan = &file->grant->spec.plan;
    bool is_output = number < plan->output_count;
    const struct plan_array *array = file->array =
        &plan->arrays[is_output ? plan->outputs[number].array : number - plan->output_count];
    if (is_output ? !shape_is_small(&array->shape) : array->origin == ARRAY_COMPUTED) {
        file->kind = is_output ? FILE_OUTPUT : FILE_SPILL;
        return create(file, number, err);
    }
    if (is_output || array->bytes || array->origin == ARRAY_VALUES)
        return FAIL(err, WQ_NOT_FOUND, "array %" PRIu64 " is small, and has no file", number);
    file->kind = array->origin == ARRAY_FILE ? FILE_USERS : FILE_STORED;
    file->origin = array->file.offset;
    return file->kind == FILE_USERS ? path_file_open(array, &file->open, err)
                                    : open_stored(file, err);
}

static enum status open_once(struct grant *grant, uint64_t number, struct error *err)
{
    TRY(plan_once(grant, err));
    if (number >= file_count(grant))
        return FAIL(err, WQ_NOT_FOUND, "the attempt has %zu files, so none is number %" PRIu64,
                    file_count(grant), number);
    if (grant->files[number].kind != FILE_CLOSED)
        return WQ_OK;
    struct grant_file file = {.grant = grant, .open = {.fd = -1}};
    enum status status = open_file(&file, number, err);
    if (status == WQ_OK)
        grant->files[number] = file;
    else if (file.open.fd >= 0)
        close(file.open.fd);
    return status;
}

enum status grant_file_get(struct grant *grant, uint64_t number, const struct grant_file **file,
                           struct error *err)
{
    pthread_mutex_lock(&grant->lock);
    enum status status = open_once(grant, number, err);
    pthread_mutex_unlock(&grant->lock);
    if (status == WQ_OK)
        *file = &grant->files[number];
    return status;
}

/* False if it is beyond `bytes`, which is far below any overflow. */
static bool find_end(struct runs runs, struct range range, uint64_t bytes, uint64_t *end)
{
    if (runs.offset > bytes || range.first > bytes || range.count > bytes)
        return false;
    struct range last = {range_end(range) - 1, 1};
    if (runs.width != runs.pitch && (runs.width == 0 || runs.width > runs.pitch ||
                                     last.first / runs.width > bytes / runs.pitch))
        return false;
    *end = range_end(runs_first_stretch(runs, last));
    return *end <= bytes;
}

enum status grant_file_admit(const struct grant_file *file, struct runs runs, struct range range,
                             bool to_write, struct error *err)
{
    uint64_t bytes = shape_bytes(&file->array->shape);
    uint64_t end = 0;
    if (to_write && file->kind != FILE_OUTPUT && file->kind != FILE_SPILL)
        return FAIL(err, WQ_BAD_METHOD, "an input cannot be written to");
    if (!find_end(runs, range, bytes, &end))
        return FAIL(err, WQ_BAD_RANGE, "the range does not lie in the array's %" PRIu64 " bytes",
                    bytes);
    /* Once a reply has begun, it can only break off, without a reason. */
    struct stat found;
    if (to_write)
        return WQ_OK;
    if (fstat(file->open.fd, &found) != 0)
        return FAIL_ERRNO(err, "examine a file");
    if ((uint64_t)found.st_size < file->origin + end)
        return FAIL(err, WQ_BAD_INPUT, "the file is cut off: it has no byte %" PRIu64,
                    (uint64_t)found.st_size);
    return WQ_OK;
}

static enum status move(const struct grant_file *file, struct runs runs, struct range range,
                        char *memory, bool writes, struct error *err)
{
    for (uint64_t done = 0; done < range.count;) {
        struct range stretch =
            runs_first_stretch(runs, (struct range){range.first + done, range.count - done});
        uint64_t at = file->origin + stretch.first;
        TRY(grant_check(file->grant, err));
        TRY(writes ? file_write_at(file->open.fd, memory + done, stretch.count, at, err)
                   : file_read_at(file->open.fd, memory + done, stretch.count, at, err));
        done += stretch.count;
    }
    return WQ_OK;
}

enum status grant_file_read(const struct grant_file *file, struct runs runs, struct range range,
                            char *to, struct error *err)
{
    return move(file, runs, range, to, false, err);
}

enum status grant_file_write(const struct grant_file *file, struct runs runs, struct range range,
                             const char *from, struct error *err)
{
    return move(file, runs, range, (char *)from, true, err);
}

void grant_file_start_sync(const struct grant_file *file, struct runs runs, struct range range)
{
    struct range stretch = runs_first_stretch(runs, range);
    if (file->kind == FILE_OUTPUT && stretch.count >= FILE_MIN_STREAMED_BYTES)
        file_start_sync(file->open.fd, stretch.count, file->origin + stretch.first);
}

/* Linux reports a failed write-back only once, so a sync that is tried again, or another member's,
 * would seem to succeed. Syncs therefore take turns, and a failure stands. */
enum status grant_file_sync(const struct grant_file *file, struct error *err)
{
    struct grant *grant = file->grant;
    if (file->kind != FILE_OUTPUT)
        return WQ_OK;
    pthread_mutex_lock(&grant->sync_lock);
    if (grant->sync_failure.status == WQ_OK)
        file_sync(file->open.fd, &grant->sync_failure);
    *err = grant->sync_failure;
    pthread_mutex_unlock(&grant->sync_lock);
    return err->status;
}

enum status grant_file_check(const struct grant_file *file, struct error *err)
{
    return file->kind == FILE_USERS
               ? path_file_check(file->array, file->open.fd, file->open.modified_ns, err)
               : WQ_OK;
}

void grant_files_close(struct grant *grant)
{
    if (!grant->files)
        return;
    for (size_t i = 0; i < file_count(grant); i++)
        if (grant->files[i].kind != FILE_CLOSED)
            close(grant->files[i].open.fd);
    free(grant->files);
    spec_release(&grant->spec);
}

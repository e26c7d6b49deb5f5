#include "server/service/incoming.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/clock.h"
#include "proto/file.h"
#include "proto/json.h"
#include "proto/npy.h"
#include "proto/reference.h"
#include "proto/state.h"
#include "server/service/room.h"
#include "server/service/users.h"
#include "server/store/folder.h"
#include "server/store/reserve.h"

#define HASHED_BLOCK_BYTES MIB(1)

const char *const incoming_options[] = {UPLOAD_OPTIONS, NULL};

struct incoming *incoming_new(const struct asker *asker)
{
    const struct service *service = asker->service;
    struct incoming *file = NEW(struct incoming);
    file->service = service;
    file->quota_bytes = asker->user->quota.stored_bytes;
    id_generate(file->row.id);
    for (size_t i = 0; i < COUNT_OF(file->paths); i++)
        file->paths[i] = state_upload_path(service->folder, file->row.id, i);
    return file;
}

void incoming_free(struct incoming *file)
{
    if (!file)
        return;
    const struct service *service = file->service;
    for (size_t i = 0; i < COUNT_OF(file->paths); i++)
        folder_discard(service->loop, file->paths[i]);
    if (!file->committed)
        folder_discard(service->loop, folder_path_of(service->folder, &file->row));
    data_row_release(&file->row);
    free(file);
}

static enum status pick_once(const char *name, const char *value, const char *const *choices,
                             bool *given, int *index, struct error *err)
{
    if (*given)
        return FAIL(err, WQ_INVALID, "'%s' is given twice", name);
    *given = true;
    return names_pick(choices, name, value, index, err);
}

enum status incoming_set_option(struct import_options *options, const char *name, const char *value,
                                struct error *err)
{
    static const char *const kinds[] = {"array", "graph", NULL};
    static const char *const truths[] = {"false", "true", NULL};
    int index = 0;
    if (strcmp(name, "as") == 0) {
        TRY(pick_once(name, value, kinds, &(bool){options->as != AS_ANY}, &index, err));
        options->as = index ? AS_GRAPH : AS_ARRAY;
    } else if (strcmp(name, "directed") == 0) {
        TRY(pick_once(name, value, truths, &options->has_directed, &index, err));
        options->directed = index;
    } else if (strcmp(name, "dtype") == 0) {
        TRY(pick_once(name, value, dtype_names, &options->has_dtype, &index, err));
        options->dtype = (enum dtype)index;
    } else if (options->columns) {
        return FAIL(err, WQ_INVALID,
                    "'columns' is given twice; list them in one, as in columns=a,b");
    } else {
        options->columns = value;
    }
    return WQ_OK;
}

/* No file stays open between calls, so that a form of many cannot use up the descriptors. */
static enum status open_file(const struct incoming *file, int flags, int *fd, struct error *err)
{
    *fd = open(file->paths[0], flags | O_CLOEXEC, 0600);
    return *fd >= 0 ? WQ_OK : FAIL_ERRNO(err, "open a file for the upload");
}

enum status incoming_append(struct incoming *file, const void *bytes, size_t size,
                            struct error *err)
{
    int fd = -1;
    TRY(reserve_admit_file(file->service->folder, size, err));
    TRY(open_file(file, O_WRONLY | O_CREAT, &fd, err));
    if (file->size == 0)
        file->is_npy = size >= NPY_MAGIC_BYTES && memcmp(bytes, NPY_MAGIC, NPY_MAGIC_BYTES) == 0;
    enum status status =
        (file->is_npy ? file_stream_at : file_write_at)(fd, bytes, size, file->size, err);
    file->size += size;
    if (close(fd) != 0 && status == WQ_OK)
        return FAIL_ERRNO(err, "write the upload");
    return status;
}

enum status incoming_read(const struct incoming *file, void *bytes, size_t size, uint64_t offset,
                          struct error *err)
{
    int fd = -1;
    TRY(open_file(file, O_RDONLY, &fd, err));
    enum status status = file_read_at(fd, bytes, size, offset, err);
    close(fd);
    return status;
}

enum status incoming_import(struct incoming *file, struct error *err)
{
    int fd = -1;
    struct import import = {0};
    room_limit_import(&file->options, file->service, file->quota_bytes);
    TRY(open_file(file, O_RDWR, &fd, err));
    enum status status = import_file(fd, file->size, &file->options, file->paths[1], &import, err);
    close(fd);
    /* So that only what is stored is held against the disk's room. */
    if (import.converted)
        unlink(file->paths[0]);
    file->converted = import.converted;
    file->row.shape = import.shape;
    file->row.bytes = import.bytes;
    file->row.is_graph = import.is_graph;
    file->row.facts = import.graph;
    file->row.warnings = json_take_text(import.warnings);
    file->row.created_us = clock_wall_us();
    return room_explain_import(status, err);
}

static uint64_t hash_pair(uint64_t first, uint64_t second)
{
    const uint64_t both[] = {first, second};
    return hash_bytes(both, sizeof both);
}

enum status incoming_hash(const struct incoming *file, uint64_t *hash, struct error *err)
{
    const struct import_options *options = &file->options;
    *hash = hash_pair(hash_text(options->has_dtype ? dtype_names[options->dtype] : ""),
                      hash_text(options->columns ? options->columns : ""));
    if (import_is_undirected(options))
        *hash = hash_pair(*hash, hash_text("undirected"));
    char *block = alloc_zeroed(1, HASHED_BLOCK_BYTES);
    enum status status = WQ_OK;
    for (uint64_t at = 0; at < file->size && status == WQ_OK; at += HASHED_BLOCK_BYTES) {
        size_t size = min_u64(file->size - at, HASHED_BLOCK_BYTES);
        status = incoming_read(file, block, size, at, err);
        *hash = hash_pair(*hash, hash_bytes(block, size));
    }
    free(block);
    return status;
}

enum status incoming_adopt(const struct incoming *file, struct database *database,
                           const struct asker *asker, struct error *err)
{
    return folder_adopt(asker->service->folder, database, asker->owner, &file->row,
                        file->paths[file->converted], err);
}

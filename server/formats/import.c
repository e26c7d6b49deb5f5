/* A file is decoded, reordered and cast, each only if it needs that. Every such pass streams from
 * one file into a new one, which takes over the spare file's name. */
#include "server/formats/import.h"

#include <fcntl.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/npy.h"
#include "server/formats/edge_list.h"
#include "server/formats/format.h"
#include "server/formats/npy_read.h"
#include "server/formats/reorder.h"
#include "server/formats/retype.h"
#include "server/formats/tuned.h"

/* A square box then has runs of a thousand elements, and the two buffers take at most 16 MiB. */
#define BOX_ELEMENTS TUNED(MIB(1), 12)

static const struct format listed_edges = {"a list of edges", edge_list_read};

struct importer {
    struct reading reading;
    const struct format *format;
    struct import *import;
    const char *spare_path;
    uint64_t size;
    bool may_write; /* To the user's file. */

    /* Where the elements lie by now. The file is ours once the import is `converted`. */
    int fd;
    struct npy_layout layout;
};

/* It writes to `to`, and then updates the layout. */
typedef enum status pass_function(struct importer *importer, int to, struct error *err);

static enum status run_pass(struct importer *importer, pass_function *pass, struct error *err)
{
    if (importer->import->converted)
        unlink(importer->spare_path);
    int to = open(importer->spare_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to < 0)
        return FAIL_ERRNO(err, "create a file for the converted array");
    enum status status = pass(importer, to, err);
    if (importer->import->converted)
        close(importer->fd);
    importer->import->converted = true;
    importer->fd = to;
    return status;
}

static struct npy_layout stored_layout(struct shape shape)
{
    return (struct npy_layout){.shape = shape, .data_offset = npy_header_for(&shape).size};
}

static enum status decode(struct importer *importer, int to, struct error *err)
{
    struct reading *reading = &importer->reading;
    reading->sink.fd = to;
    TRY(importer->format->read(reading, err));
    TRY(source_verify(&reading->source, err));
    importer->layout = (struct npy_layout){reading->sink.shape, reading->sink.big_endian,
                                           reading->sink.fortran_order, SINK_HEADER_BYTES};
    return WQ_OK;
}

static enum status reorder(struct importer *importer, int to, struct error *err)
{
    struct npy_layout layout = stored_layout(importer->layout.shape);
    TRY(reorder_elements(importer->fd, &importer->layout, to, layout.data_offset, BOX_ELEMENTS,
                         err));
    importer->layout = layout;
    return WQ_OK;
}

static enum status retype(struct importer *importer, int to, struct error *err)
{
    struct shape shape = importer->layout.shape;
    shape.dtype = importer->reading.options->dtype;
    TRY(sink_check(&importer->reading.sink, &shape, err));
    struct npy_layout layout = stored_layout(shape);
    TRY(retype_elements(importer->fd, &importer->layout, to, &layout, importer->import->warnings,
                        err));
    importer->layout = layout;
    return WQ_OK;
}

static enum status list_edges(struct importer *importer, int to, struct error *err)
{
    importer->reading.sink.fd = to;
    return edge_array_read(&importer->reading, importer->fd, &importer->layout, err);
}

/* What a text holds is for its reader to tell. */
static enum status check_options(const struct import_options *options, const struct format *format,
                                 struct error *err)
{
    if (format->read == table_read)
        return WQ_OK;
    if (options->columns)
        return FAIL(err, WQ_INVALID, "'columns' picks from a table, and this is %s", format->what);
    return format->read == npy_read && options->as == AS_GRAPH
               ? import_check_graph(options, "an array of edges", err)
               : import_check_array(options, format->what, err);
}

static enum status find_elements(struct importer *importer, struct error *err)
{
    struct reading *reading = &importer->reading;
    const struct import_options *options = reading->options;
    reading->sink.max_bytes = options->max_bytes ? options->max_bytes : SINK_MAX_BYTES;
    reading->sink.max_is_quota = options->max_is_quota;
    TRY(source_open(&reading->source, importer->fd,
                    options->max_unpacked_bytes ? options->max_unpacked_bytes : SOURCE_MAX_BYTES,
                    err));
    if (options->listed_width > 0) {
        importer->format = &listed_edges;
        return run_pass(importer, decode, err);
    }
    TRY(format_detect(&reading->source, &importer->format, err));
    TRY(check_options(options, importer->format, err));
    if (importer->format->read != npy_read || source_is_packed(&reading->source))
        return run_pass(importer, decode, err);
    TRY(npy_examine(importer->fd, importer->size, &importer->layout, &importer->import->header_hash,
                    reading->warnings, err));
    importer->import->data_offset = importer->layout.data_offset;
    return WQ_OK;
}

static enum status store(struct importer *importer, struct error *err)
{
    const struct shape *shape = &importer->layout.shape;
    uint64_t bytes = shape_bytes(shape);
    if (shape_is_small(shape)) {
        importer->import->bytes = alloc_zeroed(1, bytes);
        return file_read_at(importer->fd, importer->import->bytes, bytes,
                            importer->layout.data_offset, err);
    }
    struct npy_header header = npy_header_for(shape);
    if (importer->layout.data_offset != header.size)
        TRY(run_pass(importer, reorder, err));
    TRY(file_write_at(importer->fd, header.bytes, header.size, 0, err));
    if (ftruncate(importer->fd, (off_t)(header.size + bytes)) != 0)
        return FAIL_ERRNO(err, "trim a file");
    return file_sync(importer->fd, err);
}

static enum status run_passes(struct importer *importer, struct error *err)
{
    const struct import_options *options = importer->reading.options;
    const struct npy_layout *layout = &importer->layout;
    TRY(find_elements(importer, err));
    if (shape_elements(&layout->shape) > 0 && (layout->big_endian || layout->fortran_order))
        TRY(run_pass(importer, reorder, err));
    if (options->as == AS_GRAPH && importer->format->read == npy_read)
        TRY(run_pass(importer, list_edges, err));
    importer->import->graph = importer->reading.graph;
    importer->import->is_graph = importer->reading.graph.vertices > 0;
    if (importer->import->is_graph)
        return file_sync(importer->fd, err);
    if (options->has_dtype && options->dtype != layout->shape.dtype)
        TRY(run_pass(importer, retype, err));
    importer->import->shape = layout->shape;
    return importer->import->converted || importer->may_write ? store(importer, err) : WQ_OK;
}

static enum status import_any(int fd, uint64_t size, bool may_write,
                              const struct import_options *options, const char *spare_path,
                              struct import *import, struct error *err)
{
    *import = (struct import){.warnings = json_array()};
    struct importer importer = {.reading = {.options = options, .warnings = import->warnings},
                                .import = import,
                                .spare_path = spare_path,
                                .size = size,
                                .may_write = may_write,
                                .fd = fd};
    enum status status = run_passes(&importer, err);
    source_close(&importer.reading.source);
    if (import->converted)
        close(importer.fd);
    return status;
}

enum status import_file(int fd, uint64_t size, const struct import_options *options,
                        const char *spare_path, struct import *import, struct error *err)
{
    return import_any(fd, size, true, options, spare_path, import, err);
}

enum status import_read_only(int fd, uint64_t size, const struct import_options *options,
                             const char *spare_path, struct import *import, struct error *err)
{
    return import_any(fd, size, false, options, spare_path, import, err);
}

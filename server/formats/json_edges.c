#include "server/formats/json_edges.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/file.h"
#include "proto/graph_file.h"
#include "proto/json.h"
#include "proto/number.h"
#include "proto/vertex_label.h"
#include "server/formats/csv_cell.h"
#include "server/formats/number_text.h"

/* The reader would take another name for the same vertex. */
static enum status check_name(const char *name, struct error *err)
{
    size_t length = strlen(name);
    if (length == 0 || length > GRAPH_MAX_NAME_BYTES)
        return FAIL(err, WQ_INVALID, "a vertex's name has %zu bytes; it may have from 1 to %d",
                    length, GRAPH_MAX_NAME_BYTES);
    if (strpbrk(name, "\r\n") || strchr(" \t", name[0]) || strchr(" \t", name[length - 1]))
        return FAIL(err, WQ_INVALID, "the name '%.64s' has a line break, or a blank at one end",
                    name);
    return WQ_OK;
}

static enum status print_label(FILE *out, const json_t *json, struct error *err)
{
    char *label = NULL;
    TRY(vertex_label_from_json(json, &label, err));
    enum status status = check_name(label, err);
    csv_cell_print_quoted(out, label);
    free(label);
    return status;
}

static enum status print_weight(FILE *out, const json_t *json, struct error *err)
{
    struct number number;
    union scalar weight;
    TRY(number_from_json(json, &number, err));
    TRY(number_fit(number, DTYPE_FLOAT64, &weight, err));
    number_print(out, KIND_FLOAT, weight);
    return WQ_OK;
}

static enum status print_edge(FILE *out, const json_t *edge, size_t width, struct error *err)
{
    if (json_array_size(edge) != 2 && json_array_size(edge) != 3)
        return FAIL(
            err, WQ_INVALID,
            "a graph is a list of edges, each [source, target] or [source, target, weight]");
    if (json_array_size(edge) != width)
        return FAIL(err, WQ_INVALID, "this edge has %s weight, and the first has %s",
                    width == 3 ? "no" : "a", width == 3 ? "one" : "none");
    for (size_t i = 0; i < width; i++) {
        enum status status =
            (i < 2 ? print_label : print_weight)(out, json_array_get(edge, i), err);
        TRY(error_under_index(status, err, i));
        fputc(i + 1 < width ? '\t' : '\n', out);
    }
    return WQ_OK;
}

static enum status print_edges(FILE *out, const json_t *edges, size_t width, struct error *err)
{
    if (json_array_size(edges) == 0)
        return FAIL(err, WQ_INVALID, "a graph is a list of edges, as in [[0, 1], [1, 2]]; found %s",
                    json_is_array(edges) ? "an empty list" : json_kind(edges));
    for (size_t i = 0; i < json_array_size(edges); i++)
        TRY(error_under_index(print_edge(out, json_array_get(edges, i), width, err), err, i));
    return WQ_OK;
}

static enum status import_text(const char *text, const struct import_options *options,
                               const char *spare_path, struct import *import, struct error *err)
{
    int fd = memfd_create("edges", MFD_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, "make a file for the edges");
    enum status status = file_write_at(fd, text, strlen(text), 0, err);
    if (status == WQ_OK)
        status = import_read_only(fd, strlen(text), options, spare_path, import, err);
    close(fd);
    return status;
}

enum status json_edges_import(const json_t *edges, struct import_options options,
                              const char *spare_path, struct import *import, struct error *err)
{
    size_t width = json_array_size(json_array_get(edges, 0));
    options.listed_width = width;
    struct text text;
    enum status status = print_edges(text_open(&text), edges, width, err);
    char *table = text_take(&text);
    if (status == WQ_OK)
        status = import_text(table, &options, spare_path, import, err);
    free(table);
    return status;
}

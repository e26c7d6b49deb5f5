#include "server/formats/open_graph.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/json.h"
#include "server/formats/csv_cell.h"

enum { MAX_LABELS_AHEAD = 2048 };

struct open_graph *open_graph_new(void)
{
    struct open_graph *graph = NEW(struct open_graph);
    graph->fd = -1;
    return graph;
}

void open_graph_free(struct open_graph *graph)
{
    if (!graph)
        return;
    if (graph->fd >= 0)
        close(graph->fd);
    free(graph->texts);
    free(graph);
}

/* It reads further ahead the longer the indices have come in order. */
enum status open_graph_label(struct open_graph *graph, uint64_t index, const char **label,
                             struct error *err)
{
    bool in_order = index == graph->next_index;
    if (!in_order || index == range_end(graph->read)) {
        uint64_t count = in_order ? min_u64(2 * graph->read.count + 1, MAX_LABELS_AHEAD) : 1;
        graph->read = (struct range){index, min_u64(count, graph->facts.vertices - index)};
        char *texts = NULL;
        enum status status = graph_labels_read(graph->fd, &graph->facts, graph->read, &texts, err);
        free(graph->texts);
        graph->next_text = graph->texts = texts;
        TRY(status);
    }
    *label = graph->next_text;
    graph->next_index = index + 1;
    graph->next_text += strlen(*label) + 1;
    return WQ_OK;
}

enum status open_graph_print_json(struct open_graph *graph, uint64_t index, FILE *out,
                                  struct error *err)
{
    const char *label = NULL;
    TRY(open_graph_label(graph, index, &label, err));
    if (graph->facts.name_bytes)
        json_print_lossy_string(out, "", label);
    else
        fprintf(out, "\"%s\"", label);
    return WQ_OK;
}

void open_graph_print_cell(const struct open_graph *graph, const char *label, FILE *out)
{
    if (graph->facts.name_bytes)
        csv_cell_print_inert(out, label);
    else
        fputs(label, out);
}

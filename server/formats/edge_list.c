/* Labels are read as numbers until one is none, and weights with a decimal point until one has a
 * comma. Either starts the reading again. */
#include "server/formats/edge_list.h"

#include <inttypes.h>

#include "server/formats/edge_rows.h"
#include "server/formats/edge_survey.h"
#include "server/formats/graph_store.h"
#include "server/formats/warnings.h"

struct list {
    struct reading *reading;
    struct edge_survey survey;
    struct edges edges;
    struct edge_doubts doubts;
    bool named;
};

static enum status read_once(struct list *list, struct error *err)
{
    struct lines lines;
    edges_release(&list->edges);
    list->edges.weighted = list->survey.weighted;
    list->edges.named = list->named;
    list->edges.way_back = import_is_undirected(list->reading->options) ? BACK_SAME : BACK_NONE;
    list->doubts = (struct edge_doubts){.mark = list->doubts.mark};
    list->doubts.mark.must_reread = false;
    list->doubts.mark.points.count = list->doubts.mark.commas.count = 0;
    enum status status = lines_open(&lines, &list->reading->source, err);
    if (status == WQ_OK)
        status = edge_rows_read(&list->edges, &lines, &list->survey.form, &list->doubts, err);
    lines_close(&lines);
    return status;
}

/* Says why, where the user may have meant numbers. */
static bool needs_names(const struct list *list)
{
    const struct tally *name = &list->doubts.first_name;
    const struct edge_notes *notes = &list->edges.notes;
    bool is_too_wide = notes->has_negative && notes->highest > INT64_MAX;
    if (name->count > 0 && list->doubts.had_numbers)
        warning_add(list->reading->warnings,
                    "all vertices were read as names, since '%s' on line %" PRIu64
                    " is no plain whole number of 64 bits",
                    name->first.text, name->line);
    else if (is_too_wide)
        warning_add(list->reading->warnings,
                    "all vertices were read as names, since no type of 64 bits holds both the "
                    "negative ones and %" PRIu64,
                    notes->highest);
    return name->count > 0 || is_too_wide;
}

static enum status read_edges(struct list *list, struct error *err)
{
    struct table_mark *mark = &list->doubts.mark;
    for (;;) {
        enum status status = read_once(list, err);
        if (needs_names(list)) {
            list->named = true;
            continue;
        }
        TRY(status);
        TRY(mark_settle(mark, list->survey.form.delimiter == ';', list->reading->warnings, err));
        if (!mark->must_reread)
            return WQ_OK;
    }
}

/* As a header would, if it were read as an edge. Joined files have it several times. */
static bool first_edge_stands_alone(const struct edges *edges)
{
    const uint64_t *sources = edges->sources.at;
    const uint64_t *targets = edges->targets.at;
    bool has_others = false;
    for (uint64_t i = 1; i < edges->count; i++) {
        if (sources[i] == *sources && targets[i] == *targets)
            continue;
        if (sources[i] == *sources || sources[i] == *targets || targets[i] == *sources ||
            targets[i] == *targets)
            return false;
        has_others = true;
    }
    return has_others;
}

static enum status read_list(struct list *list, struct error *err)
{
    json_t *warnings = list->reading->warnings;
    const struct edge_doubts *doubts = &list->doubts;
    TRY(edge_survey(list->reading, &list->survey, err));
    TRY(read_edges(list, err));
    if (list->edges.count == 0)
        return FAIL(err, WQ_INVALID, "the file has no edges under its header");
    if (list->survey.unsure.count > 0 && first_edge_stands_alone(&list->edges))
        tally_warn(&list->survey.unsure, "line", "read as an edge, though it could be a header",
                   warnings);
    tally_warn(&doubts->missing, "weight", "empty or NA, and became NaN", warnings);
    tally_warn(&doubts->grouped, "weight", "read as having separators between thousands", warnings);
    tally_warn(&doubts->hidden_edges, "line", "skipped as a comment, though shaped like an edge",
               warnings);
    return graph_store(&list->edges, list->reading, err);
}

enum status edge_list_read(struct reading *reading, struct error *err)
{
    struct list list = {.reading = reading};
    TRY(import_check_graph(reading->options, "an edge list", err));
    enum status status = read_list(&list, err);
    edges_release(&list.edges);
    edge_survey_release(&list.survey);
    return status;
}

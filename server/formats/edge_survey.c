/* A table's survey goes by its numbers, and an edge list may have none. Nor is a row of numbers
 * ever a header here, whatever pattern they make. */
#include "server/formats/edge_survey.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/names.h"
#include "server/formats/table_columns.h"
#include "server/formats/warnings.h"

#define NONE SIZE_MAX

enum { MAX_TITLE_ROWS = 8, MAX_TELLING_COLUMNS = 64 };

static const char delimiters[] = {'\t', ';', ',', BLANKS, '|'};

/* Column names, without their capitals, punctuation and the endings below. */
static const char *const *const role_words[] = {
    [EDGE_SOURCE] = (const char *const[]){"source", "src", "from", "origin", "start", "node1",
                                          "vertex1", "id1", NULL},
    [EDGE_TARGET] = (const char *const[]){"target", "tgt", "dst", "dest", "destination", "to",
                                          "end", "node2", "vertex2", "id2", NULL},
    [EDGE_WEIGHT] = (const char *const[]){"weight", "weights", "w", "wt", "wgt", "value", "cost",
                                          "distance", "dist", "length", "capacity", NULL},
};
static const char *const endings[] = {"id", "node", "vertex", "name"};

struct surveyor {
    struct reading *reading;
    struct sample samples[COUNT_OF(delimiters)];
    const struct sample *sample;
    struct table_layout layout;
    struct table_columns columns;
};

static bool splits_most_rows(const struct sample *sample)
{
    size_t split = 0;
    for (size_t i = 0; i < sample->count; i++)
        split += sample->rows[i].used > 1;
    return split > 0 && 2 * split >= sample->count;
}

/* Whether it makes plain numbers of a row that the other spoils, as of "1 2 0,5". */
static bool reads_better(const struct sample *sample, const struct sample *other)
{
    for (size_t i = 0; i < min_u64(sample->count, other->count); i++) {
        const struct sample_row *row = &sample->rows[i];
        const struct sample_row *rival = &other->rows[i];
        if (row->line == rival->line && row->used > 1 && row->texts == 0 &&
            (rival->texts > 0 || rival->used < row->used))
            return true;
    }
    return false;
}

static enum status choose_delimiter(struct surveyor *surveyor, struct error *err)
{
    struct source *source = &surveyor->reading->source;
    char named = 0;
    TRY(sample_named_delimiter(source, &named, err));
    for (size_t i = 0; i < (named ? 1 : COUNT_OF(delimiters)); i++) {
        struct sample *sample = &surveyor->samples[i];
        TRY(sample_take(sample, source, (char)(named ? named : delimiters[i]), err));
        if (splits_most_rows(sample) &&
            (!surveyor->sample || reads_better(sample, surveyor->sample)))
            surveyor->sample = sample;
    }
    /* Most rows are then malformed, and the first of them is refused by its number. */
    for (size_t i = 0; i < COUNT_OF(delimiters) && !surveyor->sample; i++)
        if (surveyor->samples[i].count > 0 && surveyor->samples[i].rows[0].used > 1)
            surveyor->sample = &surveyor->samples[i];
    return WQ_OK;
}

static enum status refuse_text(const struct sample *sample, struct error *err)
{
    if (sample->cut.status != WQ_OK) {
        *err = sample->cut;
        return error_status(err);
    }
    if (sample->count == 0)
        return FAIL(err, WQ_INVALID, "the file has no edges, only comments and empty lines");
    return FAIL(err, WQ_INVALID, "line %" PRIu64 " should give an edge's source and target: '%s'",
                sample->rows[0].line, sample->rows[0].excerpt.text);
}

static bool names_role(const char *name, int role)
{
    char word[NAME_SIZE] = "";
    size_t length = 0;
    for (; *name && length + 1 < sizeof word; name++)
        if (isalnum((unsigned char)*name) || *name & 0x80)
            word[length++] = (char)tolower((unsigned char)*name);
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        size_t ending = strlen(endings[i]);
        if (length > ending && strcmp(word + length - ending, endings[i]) == 0)
            word[length -= ending] = '\0';
    }
    return names_find(role_words[role], word) >= 0;
}

static size_t find_role(const struct table_columns *columns, int role)
{
    for (size_t i = 0; columns->names && columns->names[i]; i++)
        if (names_role(columns->names[i], role))
            return i;
    return NONE;
}

static bool names_both_ends(const struct table_columns *columns)
{
    return find_role(columns, EDGE_SOURCE) != NONE && find_role(columns, EDGE_TARGET) != NONE;
}

/* Empty cells at the end of every row are no column. R's header leaves out the first. */
static void begin_at(struct surveyor *surveyor, size_t first, bool is_header)
{
    const struct sample *sample = surveyor->sample;
    const struct sample_row *row = &sample->rows[first];
    bool is_short = is_header && row->quoted && first + 1 < sample->count && row[1].quoted &&
                    row[1].count == row->count + 1;
    struct table_layout *layout = &surveyor->layout;
    *layout = (struct table_layout){.delimiter = sample->delimiter,
                                    .width = row->used + is_short,
                                    .width_line = row->line,
                                    .data_line = row->line + is_header,
                                    .header_lines = {is_header ? row->line : 0},
                                    .header_count = is_header,
                                    .header_is_short = is_short};
    for (size_t i = 0; i < sample->count; i++)
        if (i < first)
            tally_add_row(&layout->skipped, &sample->rows[i]);
        else if (sample->rows[i].count == row->count + is_short)
            layout->width = max_u64(layout->width, sample->rows[i].used);
}

/* Looks for a row without numbers that names a source and a target, under nothing like an edge. */
static enum status find_named_header(struct surveyor *surveyor, bool *found, struct error *err)
{
    const struct sample *sample = surveyor->sample;
    size_t usual = sample->rows[sample->count - 1].used;
    for (size_t i = 0; i < min_u64(sample->count, MAX_TITLE_ROWS) && !*found; i++) {
        const struct sample_row *row = &sample->rows[i];
        if (row->numbers == 0 && row->used > 1) {
            begin_at(surveyor, i, true);
            TRY(columns_name(&surveyor->columns, surveyor->reading, &surveyor->layout, err));
            *found = names_both_ends(&surveyor->columns);
            if (*found && i + 1 < sample->count && row[1].numbers == 0)
                tally_add_row(&surveyor->layout.odd_header, row);
        }
        if (row->used == usual || row->texts == 0)
            break;
    }
    return WQ_OK;
}

static bool is_numeric_below(const struct sample *sample, size_t first, size_t column)
{
    int lead = 0;
    for (const struct sample_row *row = sample->rows + first; row < sample->rows + sample->count;
         row++)
        if (column < row->count)
            lead += (row->kinds[column] == NUMERAL_NUMBER) - (row->kinds[column] == NUMERAL_TEXT);
    return lead > 0;
}

/* The first row that has numbers for both ends or further right, as most below it do. */
static size_t find_sure_row(const struct sample *sample, bool *has_numeric_ends)
{
    for (size_t i = 0; i < min_u64(sample->count, MAX_TITLE_ROWS); i++) {
        const struct sample_row *row = &sample->rows[i];
        size_t ends = 0;
        size_t others = 0;
        for (size_t column = 0; column < min_u64(row->count, MAX_TELLING_COLUMNS); column++)
            if (row->kinds[column] == NUMERAL_NUMBER && is_numeric_below(sample, i, column))
                ++*(column < 2 ? &ends : &others);
        *has_numeric_ends = ends == 2;
        if (ends == 2 || (others > 0 && row->used == sample->rows[sample->count - 1].used))
            return i;
    }
    return NONE;
}

/* Text above numbers is a header. Rows that cannot be edges may stand above it, as titles do. */
static void find_other_header(struct surveyor *surveyor)
{
    const struct sample *sample = surveyor->sample;
    bool has_numeric_ends = false;
    size_t sure = find_sure_row(sample, &has_numeric_ends);
    begin_at(surveyor, 0, false);
    if (sure == NONE || sure == 0)
        return;
    const struct sample_row *above = &sample->rows[sure - 1];
    size_t width = above[1].used;
    bool fits = above->used == width || (above->quoted && above->used + 1 == width);
    bool is_header = fits && above->numbers == 0 &&
                     (has_numeric_ends || !(above->near_number || above->missing > 0));
    for (const struct sample_row *row = sample->rows; row < above + !is_header; row++) {
        bool is_title = is_header ? has_numeric_ends || row->used != width
                                  : has_numeric_ends && row->numbers == 0;
        if (row->texts == 0 || !is_title)
            return;
    }
    begin_at(surveyor, sure - is_header, is_header);
    if (is_header && !has_numeric_ends)
        tally_add_row(&surveyor->layout.odd_header, above);
}

static enum status pick_wanted(struct surveyor *surveyor, struct edge_survey *survey,
                               struct error *err)
{
    struct table_columns *columns = &surveyor->columns;
    TRY(columns_choose(columns, surveyor->reading, &surveyor->layout, err));
    if (columns->count < 2 || columns->count > 3)
        return FAIL(err, WQ_INVALID,
                    "'columns' lists %zu, and a graph takes the source, the target and perhaps "
                    "the weight",
                    columns->count);
    for (size_t i = 0; i < columns->count; i++) {
        survey->form.picks[i] = columns->picks[i];
        if (columns->picks[i] == columns->picks[(i + 1) % columns->count])
            return FAIL(err, WQ_INVALID, "'columns' lists %s twice",
                        column_label(columns, columns->picks[i]).text);
    }
    survey->weighted = columns->count == 3;
    return WQ_OK;
}

/* The one column that is left gives the weights if it can, and others only if they are named so. */
static void pick_weight(struct surveyor *surveyor, struct edge_survey *survey, size_t first)
{
    const struct table_columns *columns = &surveyor->columns;
    json_t *warnings = surveyor->reading->warnings;
    size_t *picks = survey->form.picks;
    size_t others = surveyor->layout.width - first - 2;
    size_t other = first;
    while (other == picks[EDGE_SOURCE] || other == picks[EDGE_TARGET])
        other++;
    size_t weight = find_role(columns, EDGE_WEIGHT);
    if (weight == picks[EDGE_SOURCE] || weight == picks[EDGE_TARGET])
        weight = NONE;
    bool has_header = surveyor->layout.header_count > 0;
    if (weight == NONE && others == 1 &&
        (!has_header ||
         is_numeric_below(surveyor->sample, surveyor->layout.skipped.count + 1, other))) {
        weight = other;
        if (has_header)
            warning_add(warnings, "%s was read as the weights; 'columns' can leave it out",
                        column_label(columns, weight).text);
    }
    survey->weighted = weight != NONE;
    picks[EDGE_WEIGHT] = weight;
    if (others > survey->weighted)
        warning_add(warnings, "%zu of the columns %s left out; 'columns' can pick the weights",
                    others - survey->weighted, others - survey->weighted > 1 ? "were" : "was");
}

/* For names from a comment, which may fit by chance, as "from -> to" fits three columns. */
static bool is_surely_header(const struct table_columns *columns)
{
    return names_both_ends(columns) &&
           (columns->count == 2 || find_role(columns, EDGE_WEIGHT) != NONE);
}

static enum status pick_unasked(struct surveyor *surveyor, struct edge_survey *survey,
                                struct error *err)
{
    struct table_columns *columns = &surveyor->columns;
    size_t *picks = survey->form.picks;
    TRY(columns_choose(columns, surveyor->reading, &surveyor->layout, err));
    size_t first = columns->picks[0]; /* Past the rows' labels. */
    if (surveyor->layout.header_count == 0 && !is_surely_header(columns))
        columns_forget_names(columns);
    if (names_both_ends(columns)) {
        picks[EDGE_SOURCE] = find_role(columns, EDGE_SOURCE);
        picks[EDGE_TARGET] = find_role(columns, EDGE_TARGET);
    } else if (columns->count == 2 || columns->count == 3) {
        picks[EDGE_SOURCE] = first;
        picks[EDGE_TARGET] = first + 1;
    } else {
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64 " has %zu cell%s, and an edge has a source, a target and "
                    "perhaps a weight%s",
                    surveyor->layout.width_line, columns->count, columns->count > 1 ? "s" : "",
                    columns->count > 1 ? "; pick those with 'columns', as in columns=1,2,3" : "");
    }
    pick_weight(surveyor, survey, first);
    return WQ_OK;
}

static bool has_number_at(const struct sample_row *row, size_t column)
{
    return column < row->count && row->kinds[column] == NUMERAL_NUMBER;
}

/* Whether half of the edges or more have a number at both ends. */
static bool is_numbered(const struct sample *sample, const struct edge_form *form)
{
    size_t edges = 0;
    size_t numbered = 0;
    for (const struct sample_row *row = sample->rows; row < sample->rows + sample->count; row++) {
        if (row->line < form->data_line)
            continue;
        edges++;
        numbered += has_number_at(row, form->picks[EDGE_SOURCE]) &&
                    has_number_at(row, form->picks[EDGE_TARGET]);
    }
    return numbered > 0 && 2 * numbered >= edges;
}

/* Names that come from a comment are no line that could come again. */
static void keep_header(const struct surveyor *surveyor, struct edge_survey *survey)
{
    char **names = surveyor->columns.names;
    if (!names || surveyor->layout.data_line == surveyor->layout.width_line)
        return;
    for (size_t i = 0; i < 2U + survey->weighted; i++)
        survey->form.header[i] = text_duplicate(names[survey->form.picks[i]]);
}

static enum status run_survey(struct surveyor *surveyor, struct edge_survey *survey,
                              struct error *err)
{
    const struct table_layout *layout = &surveyor->layout;
    json_t *warnings = surveyor->reading->warnings;
    bool found = false;
    TRY(choose_delimiter(surveyor, err));
    if (!surveyor->sample)
        return refuse_text(surveyor->samples, err);
    TRY(find_named_header(surveyor, &found, err));
    if (!found)
        find_other_header(surveyor);
    columns_release(&surveyor->columns);
    TRY((surveyor->reading->options->columns ? pick_wanted : pick_unasked)(surveyor, survey, err));

    const struct sample_row *top = surveyor->sample->rows;
    if (layout->data_line == top->line && top->numbers == 0)
        tally_add_row(&survey->unsure, top);
    tally_warn(&layout->skipped, "line", "skipped above the edges", warnings);
    tally_warn(&layout->odd_header, "line", "read as the header, though it could be an edge",
               warnings);
    survey->form.delimiter = layout->delimiter;
    survey->form.width = layout->width;
    survey->form.width_line = layout->width_line;
    survey->form.data_line = layout->data_line;
    survey->form.is_numbered = is_numbered(surveyor->sample, &survey->form);
    keep_header(surveyor, survey);
    return WQ_OK;
}

static struct edge_survey survey_of_listed(size_t width)
{
    return (struct edge_survey){.form = {.delimiter = '\t',
                                         .width = width,
                                         .width_line = 1,
                                         .data_line = 1,
                                         .picks = {0, 1, 2},
                                         .most_edges = UINT64_MAX},
                                .weighted = width == 3};
}

enum status edge_survey(struct reading *reading, struct edge_survey *survey, struct error *err)
{
    if (reading->options->listed_width > 0) {
        *survey = survey_of_listed(reading->options->listed_width);
        return WQ_OK;
    }
    struct surveyor surveyor = {.reading = reading};
    *survey = (struct edge_survey){.form.most_edges = UINT64_MAX};
    enum status status = run_survey(&surveyor, survey, err);
    columns_release(&surveyor.columns);
    for (size_t i = 0; i < COUNT_OF(delimiters); i++)
        sample_release(&surveyor.samples[i]);
    return status;
}

void edge_survey_release(struct edge_survey *survey)
{
    for (size_t i = 0; i < COUNT_OF(survey->form.header); i++)
        free(survey->form.header[i]);
    *survey = (struct edge_survey){0};
}

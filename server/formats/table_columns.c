#include "server/formats/table_columns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/names.h"
#include "server/formats/warnings.h"

struct heading {
    const char *name;
    size_t index;
};

struct chooser {
    struct table_columns *columns;
    struct reading *reading;
    struct table_layout *layout;
    struct cells wanted;
    struct heading *headings; /* The names in order, while the wanted are looked up. */
    size_t heading_count;
};

void columns_forget_names(struct table_columns *columns)
{
    for (size_t i = 0; columns->names && columns->names[i]; i++)
        free(columns->names[i]);
    free(columns->names);
    columns->names = NULL;
}

void columns_release(struct table_columns *columns)
{
    columns_forget_names(columns);
    free(columns->picks);
    columns->picks = NULL;
}

struct column_label column_label(const struct table_columns *columns, size_t index)
{
    struct column_label label;
    const char *name = columns->names ? columns->names[index] : "";
    snprintf(label.text, sizeof label.text, *name ? "column %zu ('%s')" : "column %zu", index + 1,
             excerpt_of(name, strlen(name)).text);
    return label;
}

static void keep_names(struct chooser *chooser, const struct cells *cells, size_t unnamed)
{
    size_t width = chooser->layout->width;
    char **names = alloc_zeroed(width + 1, sizeof *names);
    for (size_t i = 0; i < width; i++)
        names[i] = i < unnamed || i - unnamed >= cells->count ? text_duplicate("")
                                                              : cell_copy(cells, i - unnamed);
    columns_forget_names(chooser->columns);
    chooser->columns->names = names;
}

/* numpy.savetxt writes its header as a comment, and not always with the table's delimiter. */
static void name_from_comment(struct chooser *chooser, const struct lines *lines,
                              struct cells *cells)
{
    const char delimiters[] = {chooser->layout->delimiter, ',', BLANKS};
    size_t marks = strspn(lines->text, "#% ");
    struct lines rest = {.text = lines->text + marks, .length = lines->length - marks};
    struct error ignored;
    for (size_t i = 0; i < COUNT_OF(delimiters); i++)
        if (cells_split(cells, &rest, delimiters[i], &ignored) == WQ_OK &&
            cells->count == chooser->layout->width) {
            keep_names(chooser, cells, 0);
            return;
        }
}

static enum status scan_for_names(struct chooser *chooser, struct lines *lines, struct cells *cells,
                                  uint64_t line, struct error *err)
{
    const struct table_layout *layout = chooser->layout;
    TRY(lines_open(lines, &chooser->reading->source, err));
    do {
        TRY(lines_next(lines, err));
        if (line == 0 && lines->text && line_is_comment(lines->text))
            name_from_comment(chooser, lines, cells);
    } while (lines->text && lines->number < (line ? line : layout->data_line));
    if (line == 0 || !lines->text)
        return WQ_OK;
    TRY(cells_split(cells, lines, layout->delimiter, err));
    keep_names(chooser, cells, layout->header_is_short);
    return WQ_OK;
}

/* From that line, or for 0 from the last comment above the data that has a name for each. */
static enum status load_names(struct chooser *chooser, uint64_t line, struct error *err)
{
    struct lines lines;
    struct cells cells = {0};
    enum status status = scan_for_names(chooser, &lines, &cells, line, err);
    cells_release(&cells);
    lines_close(&lines);
    return status;
}

enum status columns_name(struct table_columns *columns, struct reading *reading,
                         struct table_layout *layout, struct error *err)
{
    struct chooser chooser = {.columns = columns, .reading = reading, .layout = layout};
    return load_names(&chooser, layout->header_lines[0], err);
}

/* Names that differ only in case come together, so one order serves both kinds of search. */
static int compare_exactly(const char *a, const char *b)
{
    int order = strcasecmp(a, b);
    return order ? order : strcmp(a, b);
}

static int compare_headings(const void *a, const void *b)
{
    return compare_exactly(((const struct heading *)a)->name, ((const struct heading *)b)->name);
}

/* A table may have a million columns, and a request may list thousands. */
static void sort_headings(struct chooser *chooser)
{
    char **names = chooser->columns->names;
    chooser->heading_count = names ? chooser->layout->width : 0;
    chooser->headings = alloc_zeroed(chooser->heading_count, sizeof *chooser->headings);
    for (size_t i = 0; i < chooser->heading_count; i++)
        chooser->headings[i] = (struct heading){names[i], i};
    qsort(chooser->headings, chooser->heading_count, sizeof *chooser->headings, compare_headings);
}

static size_t count_matches(const struct chooser *chooser, const char *word,
                            int (*compare)(const char *, const char *), size_t *index)
{
    const struct heading *headings = chooser->headings;
    size_t first = 0;
    for (size_t end = chooser->heading_count; first < end;) {
        size_t middle = (first + end) / 2;
        if (compare(headings[middle].name, word) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    size_t at = first;
    for (; at < chooser->heading_count && compare(headings[at].name, word) == 0; at++)
        *index = headings[at].index;
    return at - first;
}

static enum status find_column(struct chooser *chooser, const char *word, size_t *index,
                               struct error *err)
{
    char **names = chooser->columns->names;
    size_t width = chooser->layout->width;
    if (!*word)
        return FAIL(err, WQ_INVALID, "'columns' has an empty entry");
    size_t matches = count_matches(chooser, word, compare_exactly, index);
    if (matches == 0)
        matches = count_matches(chooser, word, strcasecmp, index);
    if (matches > 1)
        return FAIL(err, WQ_INVALID, "%zu columns are named '%.64s'; pick one by its number",
                    matches, word);
    bool is_number = !word[strspn(word, "0123456789")];
    uint64_t number = is_number ? strtoull(word, NULL, 10) : 0;
    bool in_range = number >= 1 && number <= width;
    if (matches == 1 && in_range && number != *index + 1)
        warning_add(chooser->reading->warnings,
                    "'%.64s' in 'columns' was taken as the name of column %zu, not as a number",
                    word, *index + 1);
    if (matches == 0 && in_range)
        *index = number - 1;
    if (matches == 1 || in_range)
        return WQ_OK;
    if (is_number)
        return FAIL(err, WQ_INVALID, "there is no column %.64s: they are numbered from 1 to %zu",
                    word, width);
    if (!names)
        return FAIL(
            err, WQ_INVALID,
            "there is no column '%.64s', as the table has no header; pick by number, from 1 "
            "to %zu",
            word, width);
    return names_pick((const char *const *)names, "column", word, &(int){0}, err);
}

static enum status pick_by(struct chooser *chooser, uint64_t header_line, struct error *err)
{
    enum status status = load_names(chooser, header_line, err);
    sort_headings(chooser);
    for (size_t i = 0; status == WQ_OK && i < chooser->wanted.count; i++) {
        char *word = cell_copy(&chooser->wanted, i);
        status = find_column(chooser, word, &chooser->columns->picks[i], err);
        free(word);
    }
    free(chooser->headings);
    return status;
}

/* Such as "0,1", from someone who counts from 0. */
static bool could_be_miscounted(const char *wanted, size_t width)
{
    return !wanted[strspn(wanted, "0123456789, ")] && strtoull(wanted, NULL, 10) < width + 100;
}

static enum status pick_wanted(struct chooser *chooser, const char *wanted, struct error *err)
{
    struct table_layout *layout = chooser->layout;
    struct lines list = {.text = wanted, .length = strlen(wanted)};
    struct error other;
    if (cells_split(&chooser->wanted, &list, ',', &other) != WQ_OK)
        return FAIL(err, WQ_INVALID, "'columns' opens a quote that is not closed");
    chooser->columns->count = chooser->wanted.count;
    chooser->columns->picks = alloc_zeroed(chooser->wanted.count, sizeof(size_t));

    struct error likeliest;
    if (pick_by(chooser, layout->header_lines[0], &likeliest) == WQ_OK)
        return WQ_OK;
    for (size_t i = 1; i < layout->header_count; i++)
        if (pick_by(chooser, layout->header_lines[i], &other) == WQ_OK)
            return WQ_OK;
    if (layout->header_count == 0 && !could_be_miscounted(wanted, layout->width) &&
        pick_by(chooser, layout->data_line, &other) == WQ_OK) {
        warning_add(chooser->reading->warnings,
                    "line %" PRIu64 " was read as the header, since 'columns' names its cells",
                    layout->data_line++);
        layout->odd_data.count = 0;
        return WQ_OK;
    }
    *err = likeliest;
    return error_status(err);
}

/* pandas and R put the rows' labels first, under no name. */
static bool begins_with_labels(const struct chooser *chooser)
{
    char **names = chooser->columns->names;
    return chooser->layout->header_count > 0 && chooser->layout->width > 1 && names && !*names[0] &&
           names_find((const char *const *)names + 1, "") < 0;
}

static enum status pick_all(struct chooser *chooser, struct error *err)
{
    struct table_columns *columns = chooser->columns;
    TRY(load_names(chooser, chooser->layout->header_lines[0], err));
    size_t first = begins_with_labels(chooser);
    if (first > 0)
        warning_add(
            chooser->reading->warnings,
            "column 1 has no name, so it was left out as the rows' labels; 'columns' can pick it");
    columns->count = chooser->layout->width - first;
    columns->picks = alloc_zeroed(columns->count, sizeof(size_t));
    for (size_t i = 0; i < columns->count; i++)
        columns->picks[i] = first + i;
    return WQ_OK;
}

enum status columns_choose(struct table_columns *columns, struct reading *reading,
                           struct table_layout *layout, struct error *err)
{
    struct chooser chooser = {.columns = columns, .reading = reading, .layout = layout};
    const char *wanted = reading->options->columns;
    enum status status = wanted ? pick_wanted(&chooser, wanted, err) : pick_all(&chooser, err);
    columns->is_whole = columns->count == layout->width;
    for (size_t i = 0; i < columns->count; i++) {
        columns->has_first |= columns->picks[i] == 0;
        columns->is_whole &= columns->picks[i] == i;
    }
    cells_release(&chooser.wanted);
    return status;
}

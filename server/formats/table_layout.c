/* It starts from the first row that is data beyond doubt, and works upwards. A row of numbers alone
 * is never taken for a title, and whatever else is skipped is reported. */
#include "server/formats/table_layout.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

#define NO_ROW SIZE_MAX

struct search {
    const struct sample *sample;
    const struct sample_row *rows;
    bool *numeric; /* Of each column of the sample's width. */
    size_t numeric_count;
    size_t first;  /* Row of data. */
    size_t header; /* The lowest of its rows. */
};

static void find_numeric_columns(struct search *search)
{
    const struct sample *sample = search->sample;
    search->numeric = alloc_zeroed(sample->width, sizeof(bool));
    int *leads = alloc_zeroed(sample->width, sizeof *leads);
    for (const struct sample_row *row = sample->rows; row < sample->rows + sample->count; row++)
        if (row->count == sample->width && sample_values(row) > 0)
            for (size_t i = 0; i < row->count; i++)
                leads[i] += (row->kinds[i] == NUMERAL_NUMBER) - (row->kinds[i] == NUMERAL_TEXT);
    for (size_t i = 0; i < sample->width; i++) {
        search->numeric[i] = leads[i] >= 0;
        search->numeric_count += leads[i] >= 0;
    }
    free(leads);
}

static size_t among_numbers(const struct search *search, const struct sample_row *row,
                            enum numeral_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < min_u64(row->count, search->sample->width); i++)
        count += search->numeric[i] && row->kinds[i] == kind;
    return count;
}

static bool is_surely_data(const struct search *search, const struct sample_row *row)
{
    if (row->texts == 0)
        return true;
    return row->count == search->sample->width && among_numbers(search, row, NUMERAL_TEXT) == 0 &&
           2 * among_numbers(search, row, NUMERAL_NUMBER) > search->numeric_count;
}

/* Where no row is sure, the first of the usual width with a value. */
static size_t find_sure_row(const struct search *search)
{
    const struct sample *sample = search->sample;
    size_t fallback = NO_ROW;
    for (size_t i = 0; i < sample->count; i++) {
        if (is_surely_data(search, &sample->rows[i]))
            return i;
        if (fallback == NO_ROW && sample->rows[i].count == sample->width &&
            sample_values(&sample->rows[i]) > 0)
            fallback = i;
    }
    return fallback;
}

static bool is_as_wide(const struct sample_row *row, const struct sample_row *data)
{
    return row->count >= data->used && row->used <= data->count;
}

static bool lacks_row_names(const struct sample_row *row, const struct sample_row *data)
{
    return row->count + 1 == data->count && row->used == row->count &&
           (data->kinds[0] == NUMERAL_TEXT ? row->quoted || row->count > 1
                                           : row->quoted && data->quoted && data->bare_number);
}

/* A spreadsheet pads a title to the table's width. */
static bool is_header(const struct search *search, const struct sample_row *row)
{
    const struct sample_row *data = &search->rows[search->first];
    if (row->numbers > 0)
        return false;
    if (lacks_row_names(row, data))
        return true;
    return is_as_wide(row, data) && (row->texts > 1 || data->used <= 2) &&
           (among_numbers(search, row, NUMERAL_TEXT) > 0 || search->numeric_count == 0);
}

/* Names first, and then numbers: "wavelength,400,500". */
static bool is_header_with_numbers(const struct search *search, const struct sample_row *row)
{
    const uint8_t *number = memchr(row->kinds, NUMERAL_NUMBER, row->count);
    return number && row->kinds[0] == NUMERAL_TEXT && !row->near_number &&
           is_as_wide(row, &search->rows[search->first]) &&
           among_numbers(search, row, NUMERAL_TEXT) > 0 &&
           !memchr(number, NUMERAL_TEXT, row->count - (size_t)(number - row->kinds));
}

/* It may be ragged or hold a typing error, for which it is then refused. */
static bool may_be_data(const struct search *search, const struct sample_row *row)
{
    if (row->numbers == 0)
        return row->missing > 0 && is_as_wide(row, &search->rows[search->first]);
    return row->kinds[0] != NUMERAL_TEXT || row->near_number || !search->numeric[0] ||
           (row->numbers > 1 && row->numbers >= row->texts);
}

/* In one column, only the name above it tells such a cell from a header. */
static bool is_spoilt_value(const struct search *search, size_t index)
{
    const struct sample_row *row = &search->rows[index];
    return search->sample->width == 1 && row->near_number && index > 0 &&
           row[-1].line + 1 == row->line;
}

static void find_header(struct search *search)
{
    for (size_t i = search->first; i-- > 0;)
        if (is_header(search, &search->rows[i]) && !is_spoilt_value(search, i)) {
            search->header = i;
            search->first = i + 1;
            return;
        }
    while (search->first > 0 && search->header == NO_ROW) {
        const struct sample_row *above = &search->rows[search->first - 1];
        /* The last of these is a header of the wrong width, unless it is a title with a comma. */
        if (is_header_with_numbers(search, above) ||
            (above->numbers == 0 && above->texts > 1 && above->line + 1 == above[1].line &&
             !is_as_wide(above, above + 1) && search->sample->width > 1 &&
             search->sample->delimiter != BLANKS))
            search->header = search->first - 1;
        else if (may_be_data(search, above))
            search->first--;
        else
            return;
    }
}

/* pandas numbers the columns that have no names, and writes every float with a point. */
static bool looks_like_labels(const struct search *search)
{
    const struct sample_row *row = &search->rows[search->first];
    size_t below = search->sample->count - search->first - 1;
    if (below == 0 || !(row->counts_from_0 || row->lists_years))
        return false;
    if (row->lists_years)
        return !row[1].lists_years;
    if (row->kinds[0] == NUMERAL_EMPTY && row->numbers + 1 == row->count)
        return row[1].kinds[0] != NUMERAL_EMPTY;
    size_t integers = 0;
    for (size_t i = 1; i <= below; i++)
        integers += row[i].integers;
    return integers == 0 && row->numbers == row->count;
}

/* One or two such numbers are as likely to be data. */
static void find_labels(struct search *search, struct table_layout *layout)
{
    const struct sample_row *row = &search->rows[search->first];
    if (search->header != NO_ROW || !looks_like_labels(search))
        return;
    if (row->count > 2 || row->kinds[0] == NUMERAL_EMPTY)
        search->header = search->first++;
    else
        tally_add_row(&layout->odd_data, row);
}

/* Groups may stand above the names, and units below. The names are the first of the fullest. */
static size_t list_header_rows(const struct search *search, struct table_layout *layout)
{
    const struct sample_row *rows = search->rows;
    size_t best = search->header;
    layout->header_lines[layout->header_count++] = rows[best].line;
    for (size_t i = best; i-- > 0 && layout->header_count < MAX_HEADER_ROWS;) {
        if (!is_header(search, &rows[i]) || rows[i].line + 1 != rows[i + 1].line)
            break;
        layout->header_lines[layout->header_count++] = rows[i].line;
        if (rows[i].texts >= rows[best].texts && rows[i].count > 1 &&
            search->sample->delimiter != BLANKS) {
            layout->header_lines[layout->header_count - 1] = layout->header_lines[0];
            layout->header_lines[0] = rows[i].line;
            best = i;
        }
    }
    return best;
}

/* Empty cells at the end of every row are no column, unless the header names them. */
static void measure(const struct search *search, const struct sample_row *model,
                    struct table_layout *layout)
{
    size_t count = model->count + layout->header_is_short;
    layout->width = model->used + layout->header_is_short;
    layout->width_line = model->line;
    for (size_t i = search->first; i < search->sample->count; i++)
        if (search->rows[i].count == count)
            layout->width = max_u64(layout->width, search->rows[i].used);
}

void layout_find(const struct sample *sample, struct table_layout *layout)
{
    struct search search = {.sample = sample, .rows = sample->rows, .header = NO_ROW};
    *layout = (struct table_layout){.delimiter = sample->delimiter};
    find_numeric_columns(&search);
    search.first = find_sure_row(&search);
    const struct sample_row *sure = &sample->rows[search.first];
    find_header(&search);
    find_labels(&search, layout);

    const struct sample_row *model = &sample->rows[search.first];
    layout->data_line = model->line;
    if (search.header != NO_ROW) {
        layout->data_line = sample->rows[search.header].line + 1;
        model = &sample->rows[list_header_rows(&search, layout)];
        layout->header_is_short = lacks_row_names(model, sure);
        if (model->numbers > 0 || model->near_number)
            tally_add_row(&layout->odd_header, model);
    }
    measure(&search, model, layout);
    for (size_t i = 0; i < search.first; i++)
        if (&sample->rows[i] != model)
            tally_add_row(&layout->skipped, &sample->rows[i]);
    free(search.numeric);
}

#include "server/formats/table_sample.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"

/* Wide rows end it sooner, but never before a title, a header and some data. */
enum { MAX_ROWS = 1000, MIN_ROWS = 8, MAX_BYTES = 1 << 18, MAX_LINES = 1000000 };
enum { FIRST_YEAR = 1800, LAST_YEAR = 2200 };

static char line_names_delimiter(const struct lines *lines)
{
    const char *text = lines->text + (*lines->text == '"');
    if (lines->number != 1 || strncasecmp(text, "sep=", 4) != 0 || !text[4])
        return 0;
    return (char)(strchr(",;|:\t ", text[4]) ? text[4] : 0);
}

enum status sample_named_delimiter(struct source *source, char *delimiter, struct error *err)
{
    struct lines lines;
    enum status status = lines_open(&lines, source, err);
    if (status == WQ_OK)
        status = lines_next(&lines, err);
    if (status == WQ_OK && lines.text)
        *delimiter = line_names_delimiter(&lines);
    lines_close(&lines);
    return status;
}

/* A spreadsheet's error, a digit before any letter, a fraction, or a full-width digit. */
static bool is_near_number(const char *text, size_t length)
{
    bool after_letter = false;
    for (const unsigned char *at = (const unsigned char *)text; length > 0; at++, length--) {
        after_letter |= isalpha(*at) != 0;
        if (isdigit(*at) && (!after_letter || (length > 2 && at[1] == '.' && isdigit(at[2]))))
            return true;
        if (length > 2 && at[0] == 0xef && at[1] == 0xbc && at[2] >= 0x90 && at[2] <= 0x99)
            return true;
    }
    return *text == '#' && !line_is_comment(text);
}

static void note_number(struct sample_row *row, const struct numeral *numeral, double last)
{
    const struct decimal *decimal = &numeral->decimal;
    bool integer = !numeral->is_word && !decimal->has_mark && !decimal->has_exponent;
    row->counts_from_0 &= integer && decimal->real == (double)row->numbers;
    row->lists_years &= integer && decimal->real > last && decimal->real <= LAST_YEAR;
    row->integers += integer;
    row->numbers++;
}

static void classify(struct sample_row *row, const struct cells *cells)
{
    double last = FIRST_YEAR - 1;
    for (size_t i = 0; i < cells->count; i++) {
        const char *text = cell_text(cells, i);
        size_t length = cells->at[i].length;
        struct numeral numeral;
        enum numeral_kind kind = numeral_read_either(text, length, &numeral);
        row->kinds[i] = (uint8_t)kind;
        row->missing += kind == NUMERAL_MISSING;
        row->texts += kind == NUMERAL_TEXT;
        row->near_number |= kind == NUMERAL_TEXT && is_near_number(text, length);
        row->zero_padded |=
            i == 1 && length > 1 && text[0] == '0' && isdigit((unsigned char)text[1]);
        if (kind == NUMERAL_NUMBER) {
            note_number(row, &numeral, last);
            row->number_bytes += length;
            row->bare_number |= !cells->at[i].quoted;
            last = numeral.decimal.real;
        }
    }
    row->counts_from_0 &= row->numbers > 0 && row->texts == 0;
    row->lists_years &= row->numbers > 1;
}

static enum status take_rows(struct sample *sample, struct lines *lines, struct cells *cells,
                             struct error *err)
{
    size_t bytes = 0;
    while (sample->count < (bytes < MAX_BYTES ? MAX_ROWS : MIN_ROWS) && lines->number < MAX_LINES) {
        TRY(lines_next(lines, err));
        if (!lines->text)
            break;
        if (line_is_comment(lines->text) || line_names_delimiter(lines))
            continue;
        TRY(cells_split(cells, lines, sample->delimiter, err));
        if (cells->used == 0)
            continue;
        struct sample_row *row = APPEND(sample->rows, sample->count);
        *row = (struct sample_row){.line = lines->number,
                                   .excerpt = excerpt_of(lines->text, lines->length),
                                   .count = cells->count,
                                   .used = cells->used,
                                   .kinds = alloc_zeroed(cells->count, 1),
                                   .counts_from_0 = true,
                                   .lists_years = true,
                                   .quoted = cells->at[0].quoted};
        classify(row, cells);
        bytes += lines->length;
    }
    return WQ_OK;
}

/* On a tie the later rows win, as titles come first. */
static size_t usual_width(const struct sample *sample)
{
    size_t width = 0;
    size_t most = 1;
    for (size_t i = 0; i < sample->count; i++) {
        if (sample->rows[i].count == width ||
            (i > 0 && sample->rows[i].count == sample->rows[i - 1].count))
            continue;
        size_t values = 0;
        for (size_t j = 0; j < sample->count; j++)
            if (sample->rows[j].count == sample->rows[i].count)
                values += sample_values(&sample->rows[j]);
        if (values >= most) {
            most = values;
            width = sample->rows[i].count;
        }
    }
    return width;
}

enum status sample_take(struct sample *sample, struct source *source, char delimiter,
                        struct error *err)
{
    struct lines lines;
    struct cells cells = {0};
    *sample = (struct sample){.delimiter = delimiter};
    enum status status = lines_open(&lines, source, err);
    if (status == WQ_OK)
        take_rows(sample, &lines, &cells, &sample->cut);
    sample->width = usual_width(sample);
    cells_release(&cells);
    lines_close(&lines);
    return status;
}

void sample_release(struct sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        free(sample->rows[i].kinds);
    free(sample->rows);
    *sample = (struct sample){0};
}

void tally_add_row(struct tally *tally, const struct sample_row *row)
{
    tally_add(tally, row->line, row->excerpt.text, strlen(row->excerpt.text));
}

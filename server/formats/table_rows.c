#include "server/formats/table_rows.h"

#include <inttypes.h>
#include <string.h>

#include "proto/base.h"
#include "server/formats/numeral_sink.h"
#include "server/formats/table_mark.h"
#include "server/formats/table_plain.h"

/* One reading from the top. There is a second if the first shows that the mark is the comma. */
struct pass {
    const struct table_layout *layout;
    const struct table_columns *columns;
    struct table_mark *mark;
    struct lines lines;
    struct cells cells;
    struct numeral_sink out;
    struct plain_rows plain;
    uint64_t rows;
    bool after_gap;
    struct tally gap; /* Since the last row: empty rows that could be ones of missing values. */
    struct error footer_fault; /* Why the footer is no row, should data follow it. */
    struct tally missing, grouped, empty_rows, hidden_rows, totals, footer;
};

static void note_line(struct tally *tally, const struct lines *lines)
{
    tally_add(tally, lines->number, lines->text, lines->length);
}

static enum status refuse_cell(const struct pass *pass, size_t index, struct error *err)
{
    const struct table_mark *mark = pass->mark;
    struct column_label column = column_label(pass->columns, index);
    struct excerpt cell = cell_excerpt(&pass->cells, index);
    if (mark->proof.count > 0 &&
        numeral_read(cell_text(&pass->cells, index), pass->cells.at[index].length,
                     other_mark(mark->known), &(struct numeral){0}) == NUMERAL_NUMBER)
        return FAIL(err, WQ_INVALID,
                    "the table mixes decimal points and commas: %s holds '%s' on line %" PRIu64
                    ", and line %" PRIu64 " has '%s'",
                    column.text, cell.text, pass->lines.number, mark->proof.line,
                    mark->proof.first.text);
    return FAIL(err, WQ_INVALID, "%s holds '%s' on line %" PRIu64 ", which is not a number%s",
                column.text, cell.text, pass->lines.number,
                pass->layout->width > 1 ? "; to leave a column out, list the others in 'columns'"
                                        : "");
}

static enum status refuse_width(const struct pass *pass, struct error *err)
{
    const struct table_layout *layout = pass->layout;
    size_t count = cells_ragged_count(&pass->cells, layout->width);
    bool could_be_one = layout->delimiter == ',' && count + layout->width == 3;
    return FAIL(
        err, WQ_INVALID, "line %" PRIu64 " has %zu cell%s, where line %" PRIu64 " sets %zu: '%s'%s",
        pass->lines.number, count, count == 1 ? "" : "s", layout->width_line, layout->width,
        excerpt_of(pass->lines.text, pass->lines.length).text,
        could_be_one ? "; for one column with decimal commas, make the first line 'sep=;'" : "");
}

static enum status put_cell(struct pass *pass, size_t index, struct error *err)
{
    const char *text = cell_text(&pass->cells, index);
    size_t length = pass->cells.at[index].length;
    uint64_t line = pass->lines.number;
    struct numeral numeral;
    enum numeral_kind kind = mark_read(pass->mark, line, text, length, &numeral);
    if (kind == NUMERAL_TEXT)
        return refuse_cell(pass, index, err);
    if (kind != NUMERAL_NUMBER)
        tally_add(&pass->missing, line, text, length);
    if (numeral.group)
        tally_add(&pass->grouped, line, text, length);
    return numeral_sink_put(&pass->out, &numeral, line, text, length, err);
}

static bool is_text(const struct cells *cells, size_t index)
{
    struct numeral numeral;
    return numeral_read_either(cell_text(cells, index), cells->at[index].length, &numeral) ==
           NUMERAL_TEXT;
}

static bool is_prose(const struct cells *cells)
{
    for (size_t i = 0; i < cells->used; i++)
        if (cells->at[i].length > 0 && !is_text(cells, i))
            return false;
    return cells->used > 0;
}

static bool is_ragged(const struct pass *pass)
{
    return cells_are_ragged(&pass->cells, pass->layout->width);
}

/* A note under the table, set off by an empty line or by standing alone among numbers. It must not
 * be a row that could be read, nor look like a spoilt one. */
static bool begins_footer(struct pass *pass)
{
    const struct cells *cells = &pass->cells;
    size_t width = pass->layout->width;
    bool too_short = width > 1 && (cells->used == 1 || cells->count != width);
    if (pass->rows == 0 ||
        !(pass->after_gap ? too_short || width == 1 : too_short && pass->columns->has_first) ||
        !is_prose(cells) || strchr("0123456789-+.#", *cell_text(cells, 0)))
        return false;
    if (is_ragged(pass))
        refuse_width(pass, &pass->footer_fault);
    else if (pass->columns->has_first)
        refuse_cell(pass, 0, &pass->footer_fault);
    return pass->footer_fault.status != WQ_OK;
}

static bool is_total(const struct cells *cells)
{
    static const char *const words[] = {"total", "totals", "grand total", "sum", "mean", "average"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (cells->at[0].length == strlen(words[i]) &&
            strncasecmp(cell_text(cells, 0), words[i], cells->at[0].length) == 0)
            return true;
    return false;
}

static enum status take_row(struct pass *pass, struct error *err)
{
    if (is_ragged(pass))
        return refuse_width(pass, err);
    for (size_t i = 0; i < pass->columns->count; i++)
        TRY(put_cell(pass, pass->columns->picks[i], err));
    if (!pass->columns->has_first && is_total(&pass->cells))
        note_line(&pass->totals, &pass->lines);
    if (pass->gap.count > 0) {
        pass->gap.count += pass->empty_rows.count;
        if (pass->empty_rows.count == 0)
            pass->empty_rows = pass->gap;
        pass->empty_rows.count = pass->gap.count;
    }
    pass->gap.count = 0;
    pass->after_gap = false;
    pass->rows++;
    return WQ_OK;
}

/* Where the first column is text, a row may begin with # by chance. */
static void skip_comment(struct pass *pass)
{
    struct lines alone = {.text = pass->lines.text, .length = pass->lines.length};
    struct error ignored;
    if (!pass->columns->has_first &&
        cells_split(&pass->cells, &alone, pass->layout->delimiter, &ignored) == WQ_OK &&
        !is_ragged(pass) && !is_prose(&pass->cells))
        note_line(&pass->hidden_rows, &pass->lines);
}

static enum status take_line(struct pass *pass, struct error *err)
{
    const struct cells *cells = &pass->cells;
    if (line_is_comment(pass->lines.text)) {
        skip_comment(pass);
        return WQ_OK;
    }
    TRY(cells_split(&pass->cells, &pass->lines, pass->layout->delimiter, err));
    if (pass->lines.number < pass->layout->data_line)
        return WQ_OK;
    /* In one column, a missing value is written as "". */
    if (cells->used == 0 &&
        !(pass->layout->width == 1 && cells->count == 1 && cells->at[0].quoted)) {
        if (cells->count >= pass->layout->width)
            note_line(&pass->gap, &pass->lines);
        pass->after_gap = true;
        return WQ_OK;
    }
    if (pass->footer.count == 0 && !begins_footer(pass))
        return take_row(pass, err);
    if (!is_prose(cells)) {
        *err = pass->footer_fault;
        return error_status(err);
    }
    note_line(&pass->footer, &pass->lines);
    return WQ_OK;
}

static enum status take_lines(struct pass *pass, struct error *err)
{
    uint64_t rows = 0;
    pass->plain.mark = pass->mark->known;
    if (pass->columns->is_whole && pass->rows > 0 && !pass->after_gap && pass->footer.count == 0)
        TRY(plain_rows_take(&pass->plain, &pass->lines, &pass->out, &rows, err));
    pass->rows += rows;
    return rows > 0 ? WQ_OK : take_line(pass, err);
}

static enum status finish(struct pass *pass, struct reading *reading, struct error *err)
{
    json_t *warnings = reading->warnings;
    size_t columns = pass->columns->count;
    if (pass->rows == 0)
        return FAIL(err, WQ_INVALID, "the table has no rows under its header");
    tally_warn(&pass->missing, "cell", "empty or NA, and became NaN", warnings);
    tally_warn(&pass->grouped, "number", "read as having separators between thousands", warnings);
    tally_warn(&pass->empty_rows, "empty row", "skipped, not read as NaN", warnings);
    tally_warn(&pass->hidden_rows, "line", "skipped as a comment, though shaped like a row",
               warnings);
    tally_warn(&pass->totals, "row", "read as data, though labelled like a summary", warnings);
    tally_warn(&pass->footer, "line", "skipped below the table", warnings);
    reading->sink.shape = (struct shape){
        pass->out.dtype, columns > 1 ? 2 : 1, {pass->rows, columns > 1 ? columns : 0}};
    return numeral_sink_finish(&pass->out, err);
}

static enum status run_pass(struct pass *pass, struct reading *reading, struct error *err)
{
    TRY(lines_open(&pass->lines, &reading->source, err));
    while (!pass->mark->must_reread) {
        TRY(lines_next(&pass->lines, err));
        if (!pass->lines.text)
            break;
        TRY(take_lines(pass, err));
    }
    TRY(mark_settle(pass->mark, pass->layout->comma_is_likely, reading->warnings, err));
    return pass->mark->must_reread ? WQ_OK : finish(pass, reading, err);
}

enum status table_rows_read(struct reading *reading, const struct table_layout *layout,
                            const struct table_columns *columns, struct error *err)
{
    struct table_mark mark = {0};
    enum status status = WQ_OK;
    do {
        struct pass pass = {.layout = layout,
                            .columns = columns,
                            .mark = &mark,
                            .plain = {.width = layout->width, .delimiter = layout->delimiter}};
        mark.must_reread = false;
        numeral_sink_open(&pass.out, reading);
        status = run_pass(&pass, reading, err);
        numeral_sink_close(&pass.out);
        plain_rows_release(&pass.plain);
        cells_release(&pass.cells);
        lines_close(&pass.lines);
    } while (status == WQ_OK && mark.must_reread);
    return status;
}

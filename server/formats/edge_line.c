#include "server/formats/edge_line.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/base.h"
#include "proto/graph_file.h"
#include "proto/utf8.h"

static const char *const roles[] = {"source", "target"};

/* 007 would lose its zeros, 1.000 may be a thousand, and 1.23457E+11 has lost its last digits. */
static bool is_doubtful(const char *text, size_t length, const struct decimal *decimal)
{
    size_t sign = *text == '-' || *text == '+';
    return (length > sign + 1 && text[sign] == '0' && isdigit((unsigned char)text[sign + 1])) ||
           (decimal->exponent == -3 && !decimal->has_exponent) ||
           (decimal->exponent > 0 && decimal->digits >= 10000);
}

static bool read_number(struct edge_taker *taker, size_t column, uint64_t *bits)
{
    const char *text = cell_text(&taker->cells, column);
    size_t length = taker->cells.at[column].length;
    uint64_t declared = taker->edges->vertices;
    struct decimal decimal;
    uint64_t size = 0;
    if (!(decimal_parse(text, length, '.', &decimal) ||
          decimal_parse(text, length, ',', &decimal)) ||
        !decimal_magnitude(&decimal, &size))
        return false;
    if (declared
            ? decimal.negative || size - 1 >= declared
            : is_doubtful(text, length, &decimal) || (decimal.negative && size > GRAPH_SIGN_BIT))
        return false;
    *bits = edge_note_number(&taker->notes, size, decimal.negative);
    return true;
}

static bool is_number(const struct cells *cells, size_t column)
{
    struct numeral numeral;
    return numeral_read_either(cell_text(cells, column), cells->at[column].length, &numeral) ==
               NUMERAL_NUMBER &&
           !numeral.is_word;
}

static enum status refuse_number(struct edge_taker *taker, int role, uint64_t line,
                                 struct error *err)
{
    const struct cells *cells = &taker->cells;
    const size_t *picks = taker->form->picks;
    if (taker->doubts && !taker->edges->vertices) {
        tally_add(&taker->doubts->first_name, line, cell_text(cells, picks[role]),
                  cells->at[picks[role]].length);
        taker->doubts->had_numbers =
            taker->next > 0 || is_number(cells, picks[0]) || is_number(cells, picks[1]);
    }
    return FAIL(err, WQ_INVALID, "'%s' on line %" PRIu64 " is no vertex from 1 to %" PRIu64,
                cell_excerpt(cells, picks[role]).text, line, taker->edges->vertices);
}

static enum status read_name(struct edge_taker *taker, int role, uint64_t line, uint64_t *handle,
                             struct error *err)
{
    const struct cells *cells = &taker->cells;
    size_t column = taker->form->picks[role];
    const struct cell *cell = &cells->at[column];
    if (cell->length > GRAPH_MAX_NAME_BYTES)
        return FAIL(err, WQ_INVALID,
                    "the %s on line %" PRIu64 " has %" PRIu32 " bytes, and a name may have %d",
                    roles[role], line, cell->length, GRAPH_MAX_NAME_BYTES);
    if (!utf8_is_valid(cell_text(cells, column), cell->length))
        return FAIL(err, WQ_INVALID,
                    "the %s '%s' on line %" PRIu64
                    " is not UTF-8; save the file as UTF-8, which Excel calls \"CSV UTF-8\"",
                    roles[role], cell_excerpt(cells, column).text, line);
    char *copy = cell->quoted ? cell_copy(cells, column) : NULL;
    *handle = label_set_add(&taker->edges->labels, copy ? copy : cell_text(cells, column),
                            copy ? strlen(copy) : cell->length);
    free(copy);
    return WQ_OK;
}

static enum status read_end(struct edge_taker *taker, int role, uint64_t line, uint64_t *end,
                            struct error *err)
{
    const struct cells *cells = &taker->cells;
    size_t column = taker->form->picks[role];
    const struct cell *cell = &cells->at[column];
    if (cell->length == 0)
        return FAIL(err, WQ_INVALID, "line %" PRIu64 " has no %s: column %zu is empty", line,
                    roles[role], column + 1);
    if (!taker->edges->named && read_number(taker, column, end))
        return WQ_OK;
    if (taker->form->is_numbered && !cell->quoted && !is_number(cells, column))
        return FAIL(err, WQ_INVALID,
                    "the %s '%s' on line %" PRIu64 " is no number, in a list of numbered vertices; "
                    "if it is a name, put it in double quotes, and all labels are read as names",
                    roles[role], cell_excerpt(cells, column).text, line);
    return taker->edges->named ? read_name(taker, role, line, end, err)
                               : refuse_number(taker, role, line, err);
}

static enum status refuse_weight(const struct edge_taker *taker, uint64_t line, struct error *err)
{
    const struct table_mark *mark = &taker->doubts->mark;
    size_t column = taker->form->picks[EDGE_WEIGHT];
    struct excerpt cell = cell_excerpt(&taker->cells, column);
    if (mark->proof.count > 0 && is_number(&taker->cells, column))
        return FAIL(err, WQ_INVALID,
                    "the weights mix decimal points and commas: line %" PRIu64
                    " has '%s', and line %" PRIu64 " has '%s'",
                    line, cell.text, mark->proof.line, mark->proof.first.text);
    return FAIL(err, WQ_INVALID, "the weight '%s' on line %" PRIu64 " is not a number%s", cell.text,
                line,
                taker->edges->vertices
                    ? ""
                    : "; to leave that column out, give the source and target in 'columns'");
}

static inline bool is_plain_weight(const struct decimal *decimal, char mark)
{
    return (mark || !decimal->has_mark) && !isinf(decimal->real);
}

static enum status read_weight(struct edge_taker *taker, uint64_t line, double *weight,
                               struct error *err)
{
    size_t column = taker->form->picks[EDGE_WEIGHT];
    const char *text = cell_text(&taker->cells, column);
    size_t length = taker->cells.at[column].length;
    struct edge_doubts *doubts = taker->doubts;
    struct numeral numeral = {0};
    if (!doubts) {
        bool is_plain =
            decimal_parse(text, length, taker->mark == ',' ? ',' : '.', &numeral.decimal) &&
            is_plain_weight(&numeral.decimal, taker->mark);
        *weight = numeral.decimal.real;
        return is_plain ? WQ_OK : WQ_INVALID;
    }
    enum numeral_kind kind = mark_read(&doubts->mark, line, text, length, &numeral);
    if (kind == NUMERAL_TEXT ||
        (taker->edges->vertices && (kind != NUMERAL_NUMBER || numeral.group)))
        return refuse_weight(taker, line, err);
    if (!numeral.is_word && isinf(numeral.decimal.real))
        return FAIL(err, WQ_INVALID, "the weight '%s' on line %" PRIu64 " is too large for float64",
                    excerpt_of(text, length).text, line);
    if (kind != NUMERAL_NUMBER)
        tally_add(&doubts->missing, line, text, length);
    if (numeral.group)
        tally_add(&doubts->grouped, line, text, length);
    *weight = numeral.decimal.real;
    return WQ_OK;
}

/* A name may begin with # by chance, as a hashtag does. */
static enum status skip_comment(struct edge_taker *taker, const struct lines *lines)
{
    struct lines alone = {.text = lines->text, .length = lines->length};
    struct error ignored;
    if (!taker->edges->named || isspace((unsigned char)lines->text[strspn(lines->text, "#%")]) ||
        cells_split(&taker->cells, &alone, taker->form->delimiter, &ignored) != WQ_OK ||
        cells_are_ragged(&taker->cells, taker->form->width))
        return WQ_OK;
    if (!taker->doubts)
        return WQ_INVALID;
    tally_add(&taker->doubts->hidden_edges, lines->number, lines->text, lines->length);
    return WQ_OK;
}

enum status edge_split_line(struct edge_taker *taker, struct lines *lines, bool *is_edge,
                            struct error *err)
{
    const struct edge_form *form = taker->form;
    const struct cells *cells = &taker->cells;
    *is_edge = false;
    if (lines->number >= form->data_line && text_skip_mark(lines->text) != lines->text)
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64 " begins with a byte-order mark, as where files were joined; "
                    "remove the mark, and any header that follows it",
                    lines->number);
    if (line_is_comment(lines->text + strspn(lines->text, " \t")))
        return skip_comment(taker, lines);
    TRY(cells_split(&taker->cells, lines, form->delimiter, err));
    *is_edge = cells->used > 0 && lines->number >= form->data_line;
    if (!*is_edge || !cells_are_ragged(cells, form->width))
        return WQ_OK;
    size_t count = cells_ragged_count(cells, form->width);
    return FAIL(err, WQ_INVALID,
                "line %" PRIu64 " has %zu cell%s, where line %" PRIu64 " sets %zu: '%s'",
                lines->number, count, count == 1 ? "" : "s", form->width_line, form->width,
                excerpt_of(lines->text, lines->length).text);
}

static bool repeats_header(const struct edge_taker *taker)
{
    const struct edge_form *form = taker->form;
    for (size_t i = 0; i < COUNT_OF(form->header) && form->header[i]; i++) {
        size_t length = taker->cells.at[form->picks[i]].length;
        if (strncasecmp(form->header[i], cell_text(&taker->cells, form->picks[i]), length) != 0 ||
            form->header[i][length])
            return false;
    }
    return form->header[0] != NULL;
}

enum status edge_take_cells(struct edge_taker *taker, uint64_t line, struct error *err)
{
    if (repeats_header(taker))
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64 " repeats the header on line %" PRIu64
                    "; remove it, or if it is an edge, put # before the header",
                    line, taker->form->width_line);
    struct edge edge = {0};
    TRY(read_end(taker, EDGE_SOURCE, line, &edge.ends[0], err));
    TRY(read_end(taker, EDGE_TARGET, line, &edge.ends[1], err));
    if (taker->edges->weighted)
        TRY(read_weight(taker, line, &edge.weight, err));
    edges_put(taker->edges, taker->next++, edge, line, &taker->notes);
    return WQ_OK;
}

static inline const char *skip_padding(const char *at, char delimiter)
{
    while (*at == ' ' || (*at == '\t' && delimiter == BLANKS))
        at++;
    return at;
}

static inline const char *scan_cell(const struct edge_taker *taker, size_t column, const char *at,
                                    const char *end, struct edge *edge)
{
    const size_t *picks = taker->form->picks;
    if (column == picks[EDGE_SOURCE] || column == picks[EDGE_TARGET]) {
        uint64_t *number = &edge->ends[column == picks[EDGE_TARGET]];
        at = decimal_scan_whole(at, end, number);
        return !taker->edges->vertices || *number - 1 < taker->edges->vertices ? at : NULL;
    }
    struct decimal decimal;
    char mark = taker->mark == ',' && taker->form->delimiter != ',' ? ',' : '.';
    at = decimal_scan(at, end, mark, &decimal);
    if (!at || !taker->edges->weighted || column != picks[EDGE_WEIGHT])
        return at;
    edge->weight = decimal.real;
    return is_plain_weight(&decimal, (char)(mark == taker->mark ? mark : 0)) ? at : NULL;
}

const char *edge_take_plain(struct edge_taker *taker, const char *at, const char *end,
                            uint64_t line)
{
    char delimiter = taker->form->delimiter;
    struct edge edge = {0};
    for (size_t column = 0; column < taker->form->width; column++) {
        if (column > 0 && *at != delimiter && !(delimiter == BLANKS && *at == '\t'))
            return NULL;
        at = scan_cell(taker, column, skip_padding(at + (column > 0), delimiter), end, &edge);
        if (!at)
            return NULL;
    }
    at = skip_padding(at, delimiter);
    at += *at == '\r';
    if (*at != '\n')
        return NULL;
    edge_note_number(&taker->notes, max_u64(edge.ends[0], edge.ends[1]), false);
    edges_put(taker->edges, taker->next++, edge, line, &taker->notes);
    return at + 1;
}

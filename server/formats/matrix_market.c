/* A dense file runs down the columns. Of a symmetric matrix it has only the lower triangle, whose
 * columns are the rows of the upper one: they are stored as such, and then mirrored. */
#include "server/formats/matrix_market.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "proto/names.h"
#include "server/formats/matrix_mirror.h"
#include "server/formats/matrix_sparse.h"
#include "server/formats/numeral_sink.h"
#include "server/formats/text_cells.h"

enum { BANNER_LINES = 16 };
enum symmetry { GENERAL, SYMMETRIC, SKEW, HERMITIAN };

struct matrix {
    struct lines *lines;
    struct cells cells;
    struct numeral_sink out;
    bool is_sparse, is_pattern;
    enum symmetry symmetry;
    uint64_t rows, columns;
    uint64_t promised, seen;
};

enum status matrix_market_find(struct lines *lines, bool *found, struct error *err)
{
    *found = false;
    for (int i = 0; i < BANNER_LINES && !*found; i++) {
        TRY(lines_next(lines, err));
        if (!lines->text)
            break;
        const char *at = lines->text + strspn(lines->text, " \t");
        if (isdigit((unsigned char)*at))
            break;
        *found =
            *at != '#' && strcasestr(excerpt_of(lines->text, lines->length).text, "%MatrixMarket");
    }
    return WQ_OK;
}

static enum status pick_word(const struct cells *cells, size_t index, const char *const *names,
                             const char *what, int *choice, struct error *err)
{
    struct excerpt word = cell_excerpt(cells, index);
    for (char *at = word.text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return names_pick(names, what, word.text, choice, err);
}

static enum status read_banner(struct matrix *matrix, struct error *err)
{
    static const char *const objects[] = {"matrix", NULL};
    static const char *const forms[] = {"array", "coordinate", NULL};
    static const char *const fields[] = {"real",    "double",  "integer", "unsigned-integer",
                                         "complex", "pattern", NULL};
    static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric", "hermitian",
                                             NULL};
    struct cells *cells = &matrix->cells;
    int choice = 0;
    TRY(cells_split(cells, matrix->lines, BLANKS, err));
    if (cells->count != 5 || *cell_text(cells, 0) != '%')
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64
                    " should read like '%%%%MatrixMarket matrix array real general'",
                    matrix->lines->number);
    TRY(pick_word(cells, 1, objects, "Matrix Market object", &choice, err));
    TRY(pick_word(cells, 2, forms, "Matrix Market format", &choice, err));
    matrix->is_sparse = choice != 0;
    TRY(pick_word(cells, 3, fields, "Matrix Market field", &choice, err));
    if (strcmp(fields[choice], "complex") == 0)
        return FAIL(err, WQ_INVALID, "the matrix is complex, and warpq has only real types");
    matrix->is_pattern = strcmp(fields[choice], "pattern") == 0;
    TRY(pick_word(cells, 4, symmetries, "Matrix Market symmetry", &choice, err));
    matrix->symmetry = (enum symmetry)choice;
    if (matrix->is_pattern && (!matrix->is_sparse || matrix->symmetry == SKEW))
        return FAIL(err, WQ_INVALID, "a 'pattern' has no values, so it cannot be %s",
                    matrix->is_sparse ? "skew-symmetric" : "a dense 'array'");
    return WQ_OK;
}

/* There are no cells only at the end. */
static enum status next_cells(struct matrix *matrix, struct error *err)
{
    for (matrix->cells.count = 0; matrix->cells.count == 0;) {
        TRY(lines_next(matrix->lines, err));
        if (!matrix->lines->text)
            break;
        if (!line_is_comment(matrix->lines->text))
            TRY(cells_split(&matrix->cells, matrix->lines, BLANKS, err));
    }
    return WQ_OK;
}

static bool read_extent(const struct cells *cells, size_t index, uint64_t *extent)
{
    struct decimal decimal;
    return decimal_parse(cell_text(cells, index), cells->at[index].length, '.', &decimal) &&
           !decimal.negative && decimal_magnitude(&decimal, extent);
}

static enum status read_size(struct matrix *matrix, struct sink *sink, struct error *err)
{
    TRY(next_cells(matrix, err));
    if (matrix->cells.count != 2 || !read_extent(&matrix->cells, 0, &matrix->rows) ||
        !read_extent(&matrix->cells, 1, &matrix->columns))
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64 " should give the matrix's size: its rows and its columns",
                    matrix->lines->number);
    uint64_t n = matrix->rows;
    sink->shape = (struct shape){matrix->out.dtype, 2, {n, matrix->columns}};
    sink->fortran_order = matrix->symmetry == GENERAL;
    TRY(sink_check(sink, &sink->shape, err));
    if (matrix->symmetry != GENERAL && n != matrix->columns)
        return FAIL(err, WQ_INVALID, "a symmetric matrix is square, and line %" PRIu64 " gives %s",
                    matrix->lines->number, shape_format(&sink->shape).text);
    matrix->promised = matrix->symmetry == GENERAL ? n * matrix->columns
                       : matrix->symmetry == SKEW  ? n * (n + 1) / 2 - n
                                                   : n * (n + 1) / 2;
    return WQ_OK;
}

/* At the start of a row, skips what lies left of the diagonal. A skew one's diagonal is not given.
 */
static enum status enter_triangle(struct matrix *matrix, struct error *err)
{
    struct numeral_sink *out = &matrix->out;
    if (matrix->symmetry == GENERAL || (out->position + out->buffered) % matrix->rows != 0)
        return WQ_OK;
    TRY(numeral_sink_flush(out, err));
    out->position += out->position / matrix->rows;
    return matrix->symmetry == SKEW ? numeral_sink_put(out, &(struct numeral){0}, 0, "", 0, err)
                                    : WQ_OK;
}

static enum status put_value(struct matrix *matrix, size_t index, struct error *err)
{
    const char *text = cell_text(&matrix->cells, index);
    size_t length = matrix->cells.at[index].length;
    uint64_t line = matrix->lines->number;
    struct numeral numeral;
    if (numeral_read(text, length, '.', &numeral) != NUMERAL_NUMBER || numeral.group)
        return FAIL(err, WQ_INVALID, "'%s' on line %" PRIu64 " is not a number",
                    excerpt_of(text, length).text, line);
    if (matrix->seen++ == matrix->promised)
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64 " goes beyond the %" PRIu64 " values that the header promises",
                    line, matrix->promised);
    TRY(enter_triangle(matrix, err));
    return numeral_sink_put(&matrix->out, &numeral, line, text, length, err);
}

static enum status read_values(struct matrix *matrix, struct error *err)
{
    do {
        TRY(next_cells(matrix, err));
        for (size_t i = 0; i < matrix->cells.count; i++)
            TRY(put_value(matrix, i, err));
    } while (matrix->cells.count > 0);
    if (matrix->seen < matrix->promised)
        return FAIL(err, WQ_INVALID,
                    "the file is cut off: its header promises %" PRIu64
                    " values, and it has %" PRIu64,
                    matrix->promised, matrix->seen);
    if (matrix->symmetry == SKEW && matrix->rows > 0)
        TRY(enter_triangle(matrix, err));
    return numeral_sink_finish(&matrix->out, err);
}

static enum status read_sparse(struct matrix *matrix, struct reading *reading, struct error *err)
{
    static const enum way_back ways[] = {BACK_NONE, [SYMMETRIC] = BACK_SAME, [SKEW] = BACK_NEGATED};
    const struct cells *cells = &matrix->cells;
    TRY(import_check_graph(reading->options, "a sparse ('coordinate') Matrix Market file", err));
    if (matrix->symmetry == HERMITIAN)
        return FAIL(err, WQ_INVALID,
                    "the matrix is hermitian, and warpq has only real types; if its values are "
                    "real, call it symmetric");
    struct sparse_header header = {.banner_line = matrix->lines->number,
                                   .has_values = !matrix->is_pattern,
                                   .way_back = ways[matrix->symmetry]};
    TRY(next_cells(matrix, err));
    if (cells->count != 3 || !read_extent(cells, 0, &header.rows) ||
        !read_extent(cells, 1, &header.columns) || !read_extent(cells, 2, &header.entries))
        return FAIL(err, WQ_INVALID,
                    "line %" PRIu64 " should give the matrix's size: its rows, its columns and "
                    "its entries",
                    matrix->lines->number);
    return matrix_sparse_read(reading, matrix->lines, &header, err);
}

static enum status read_matrix(struct matrix *matrix, struct reading *reading, struct error *err)
{
    TRY(read_banner(matrix, err));
    if (reading->options->columns)
        return FAIL(err, WQ_INVALID,
                    "'columns' picks from a table, and this is a Matrix Market file");
    if (matrix->is_sparse)
        return read_sparse(matrix, reading, err);
    TRY(import_check_array(reading->options, "a dense ('array') Matrix Market file", err));
    TRY(read_size(matrix, &reading->sink, err));
    TRY(read_values(matrix, err));
    return matrix->symmetry == GENERAL
               ? WQ_OK
               : matrix_mirror(&reading->sink, matrix->symmetry == SKEW, err);
}

enum status matrix_market_read(struct reading *reading, struct lines *lines, struct error *err)
{
    struct matrix matrix = {.lines = lines};
    numeral_sink_open(&matrix.out, reading);
    enum status status = read_matrix(&matrix, reading, err);
    numeral_sink_close(&matrix.out);
    cells_release(&matrix.cells);
    return status;
}

#include "proto/cells.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

/* One long cell pushes the rest of its own row along, and no other. */
enum { MAX_COLUMN_WIDTH = 48 };

struct cell cell_of(double value, int decimals, const char *unit)
{
    struct cell cell = {"-"};
    if (!isnan(value))
        snprintf(cell.text, sizeof cell.text, "%.*f%s", decimals, value, unit);
    return cell;
}

struct cell cell_of_seconds(double seconds)
{
    if (seconds < 1e-3)
        return cell_of(1e6 * seconds, 1, " us");
    return seconds < 1 ? cell_of(1e3 * seconds, 2, " ms") : cell_of(seconds, 2, " s");
}

struct cell cell_of_bytes(double bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return cell_of(bytes, unit > 0, units[unit]);
}

double figure_at(const json_t *object, const char *key)
{
    return json_is_number(json_member(object, key)) ? json_number_at(object, key) : NAN;
}

struct cell cell_figure(const json_t *object, const char *key, double scale, int decimals,
                        const char *unit)
{
    return cell_of(scale * figure_at(object, key), decimals, unit);
}

struct cell cell_duration(const json_t *object, const char *key)
{
    return cell_of_seconds(figure_at(object, key));
}

const char *cell_word(const json_t *object, const char *key)
{
    return json_member(object, key) ? json_text_at(object, key) : "-";
}

void cells_add(struct cells *cells, const char *const row[CELLS_MAX_COLUMNS])
{
    for (size_t column = 0; cells->alignments[column]; column++) {
        char *text = text_without_controls(text_duplicate(row[column] ? row[column] : ""));
        for (char *at = text; (at = strpbrk(at, "\n\t"));)
            *at = ' ';
        *APPEND(cells->items, cells->count) = text;
    }
}

static int count_characters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

/* Blanks are owed until some text follows them, so that no line ends in any. */
static void print_row(FILE *out, char **row, const char *alignments, const int *widths)
{
    int owed = 0;
    for (size_t column = 0; alignments[column]; column++) {
        int spare = widths[column] - count_characters(row[column]);
        spare = spare > 0 ? spare : 0;
        owed += alignments[column] == 'r' ? spare : 0;
        if (*row[column]) {
            fprintf(out, "%*s%s", owed, "", row[column]);
            owed = 0;
        }
        owed += 2 + (alignments[column] == 'l' ? spare : 0);
    }
    fputc('\n', out);
}

void cells_finish(struct cells *cells, FILE *out)
{
    size_t columns = strlen(cells->alignments);
    int widths[CELLS_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < cells->count; i++) {
        int width = count_characters(cells->items[i]);
        if (width > widths[i % columns] && width <= MAX_COLUMN_WIDTH)
            widths[i % columns] = width;
    }
    for (size_t i = 0; i < cells->count; i += columns)
        print_row(out, cells->items + i, cells->alignments, widths);
    for (size_t i = 0; i < cells->count; i++)
        free(cells->items[i]);
    free(cells->items);
}

char *text_without_controls(char *text)
{
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0)
            at[0] = at[1] = '?';
        else if (*at == '\r')
            *at = ' ';
        else if ((*at < ' ' && *at != '\n' && *at != '\t') || *at == 0x7f)
            *at = '?';
    }
    return text;
}

#include "server/formats/text_cells.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/base.h"

struct splitter {
    struct lines *lines;
    char delimiter;
    size_t at, end;
};

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static bool is_padding(char c, char delimiter)
{
    return c == ' ' || (c == '\t' && delimiter != '\t');
}

bool line_is_comment(const char *text)
{
    static const char *const errors[] = {"#N/A",  "#DIV/0!", "#VALUE!", "#REF!",
                                         "#NUM!", "#NAME?",  "#NULL!",  "#SPILL!"};
    while (*text == ' ')
        text++;
    if (*text != '#')
        return *text == '%';
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (strncasecmp(text, errors[i], strlen(errors[i])) == 0)
            return false;
    return true;
}

/* Whether a comment begins at `hash`, which lies past the line's start. */
static bool ends_a_row(const char *text, size_t hash, char delimiter)
{
    size_t at = hash;
    while (at > 0 && is_padding(text[at - 1], delimiter))
        at--;
    if (at == hash || at == 0 || !isdigit((unsigned char)text[at - 1]))
        return false;
    while (at > 0 && text[at - 1] != delimiter && strchr("0123456789+-.,eE \t", text[at - 1]))
        at--;
    return (at == 0 || text[at - 1] == delimiter) && line_is_comment(text + hash);
}

static size_t length_without_comment(const struct lines *lines, char delimiter)
{
    const char *hash = memchr(lines->text, '#', lines->length);
    if (!hash)
        return lines->length;
    size_t before = (size_t)(hash - lines->text);
    return !memchr(lines->text, '"', before) && ends_a_row(lines->text, before, delimiter)
               ? before
               : lines->length;
}

static inline void skip_padding(struct splitter *s)
{
    while (s->at < s->end && is_padding(s->lines->text[s->at], s->delimiter))
        s->at++;
}

static inline void skip_to_delimiter(struct splitter *s)
{
    const char *text = s->lines->text;
    if (s->delimiter == BLANKS) {
        s->at = min_u64(s->at + strcspn(text + s->at, " \t\r\n"), s->end);
    } else {
        const char *delimiter = memchr(text + s->at, s->delimiter, s->end - s->at);
        s->at = delimiter ? (size_t)(delimiter - text) : s->end;
    }
}

static inline struct cell trimmed(const char *text, size_t first, size_t end, bool quoted)
{
    while (first < end && is_blank(text[first]))
        first++;
    while (first < end && is_blank(text[end - 1]))
        end--;
    return (struct cell){(uint32_t)first, (uint32_t)(end - first), quoted};
}

/* Leaves `at` on it, or at the end of the file. */
static enum status find_closing_quote(struct splitter *s, struct error *err)
{
    for (s->at++;; s->at++) {
        if (s->at == s->end) {
            TRY(lines_extend(s->lines, err));
            s->end = s->lines->length;
        }
        const char *here = s->lines->text + s->at;
        if (s->at == s->end || (here[0] == '"' && here[1] != '"'))
            return WQ_OK;
        s->at += here[0] == '"';
    }
}

static enum status take_quoted(struct splitter *s, struct cell *cell, struct error *err)
{
    size_t opening = s->at;
    size_t end_of_line = s->end;
    TRY(find_closing_quote(s, err));
    size_t closing = s->at;
    if (closing < s->end) {
        s->at++;
        skip_to_delimiter(s);
        bool is_whole = trimmed(s->lines->text, closing + 1, s->at, false).length == 0;
        *cell = is_whole ? trimmed(s->lines->text, opening + 1, closing, true)
                         : trimmed(s->lines->text, opening, s->at, false);
        if (is_whole || closing < end_of_line) /* Else a stray quote has swallowed rows. */
            return WQ_OK;
    }
    return FAIL(err, WQ_INVALID, "line %" PRIu64 " opens a quote that is not closed: %s",
                s->lines->number, excerpt_of(s->lines->text + opening, end_of_line - opening).text);
}

static enum status make_room(struct cells *cells, uint64_t line, struct error *err)
{
    if (cells->capacity == CELLS_MAX)
        return FAIL(err, WQ_INVALID, "line %" PRIu64 " has more than the limit of %zu cells", line,
                    CELLS_MAX);
    cells->capacity = max_u64(2 * cells->capacity, 16);
    cells->at = reallocarray(cells->at, cells->capacity, sizeof *cells->at);
    if (!cells->at)
        abort();
    return WQ_OK;
}

enum status cells_split(struct cells *cells, struct lines *lines, char delimiter, struct error *err)
{
    struct splitter s = {lines, delimiter, 0, length_without_comment(lines, delimiter)};
    cells->count = cells->used = 0;
    for (; s.at <= s.end; s.at++) {
        skip_padding(&s);
        if (delimiter == BLANKS && s.at == s.end)
            break;
        if (cells->count == cells->capacity)
            TRY(make_room(cells, lines->number, err));
        struct cell *cell = &cells->at[cells->count++];
        size_t first = s.at;
        if (lines->text[first] == '"') {
            TRY(take_quoted(&s, cell, err));
        } else {
            skip_to_delimiter(&s);
            *cell = trimmed(lines->text, first, s.at, false);
        }
        if (cell->length > 0)
            cells->used = cells->count;
    }
    cells->line = lines->text;
    return WQ_OK;
}

void cells_release(struct cells *cells)
{
    free(cells->at);
    *cells = (struct cells){0};
}

char *cell_copy(const struct cells *cells, size_t index)
{
    const struct cell *cell = &cells->at[index];
    const char *text = cell_text(cells, index);
    char *copy = alloc_zeroed(cell->length + 1, 1);
    for (size_t from = 0, to = 0; from < cell->length; from++) {
        char c = text[from];
        copy[to++] = (char)(c == '\r' || c == '\n' ? ' ' : c);
        from += (c == '"' && cell->quoted) || (c == '\r' && text[from + 1] == '\n');
    }
    return copy;
}

struct excerpt cell_excerpt(const struct cells *cells, size_t index)
{
    return excerpt_of(cell_text(cells, index), cells->at[index].length);
}

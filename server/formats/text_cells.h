/* Splits a line into cells. A cell may stand in double quotes, and then span lines. */
#ifndef WARPQ_SERVER_FORMATS_TEXT_CELLS_H
#define WARPQ_SERVER_FORMATS_TEXT_CELLS_H

#include "server/formats/excerpt.h"
#include "server/formats/text_lines.h"

#define CELLS_MAX ((size_t)1 << 20)

/* As a delimiter, it means any run of spaces and tabs. */
#define BLANKS ' '

/* A part of the line, without its quotes and the blanks around it. */
struct cell {
    uint32_t first, length;
    bool quoted;
};

struct cells {
    const char *line;
    struct cell *at;
    size_t count;
    size_t used; /* Up to the last that is not empty. */
    size_t capacity;
};

/* Whether it begins with # or %, other than as a spreadsheet's errors do. */
bool line_is_comment(const char *text);

/* The cells last as long as the line. A # after a number and a blank ends the line. */
enum status cells_split(struct cells *cells, struct lines *lines, char delimiter,
                        struct error *err);
void cells_release(struct cells *cells);

static inline const char *cell_text(const struct cells *cells, size_t index)
{
    return cells->line + cells->at[index].first;
}

/* Empty cells may follow the last of a row's `width`. */
static inline bool cells_are_ragged(const struct cells *cells, size_t width)
{
    return cells->count < width || cells->used > width;
}

/* How many a ragged row is said to have. */
static inline size_t cells_ragged_count(const struct cells *cells, size_t width)
{
    return cells->count < width ? cells->count : cells->used;
}

/* With a doubled quote as one, and a line break as a space. The caller frees it. */
char *cell_copy(const struct cells *cells, size_t index);

struct excerpt cell_excerpt(const struct cells *cells, size_t index);

#endif

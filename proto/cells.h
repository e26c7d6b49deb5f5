/* Figures and tables as people read them in a terminal. What was not measured is a dash. */
#ifndef WARPQ_PROTO_CELLS_H
#define WARPQ_PROTO_CELLS_H

#include <jansson.h>
#include <stdio.h>

struct cell {
    char text[32];
};

/* Each of these takes NaN for what was not measured. */
struct cell cell_of(double value, int decimals, const char *unit);
struct cell cell_of_seconds(double seconds);
struct cell cell_of_bytes(double bytes);

/* NaN where the member is no number. */
double figure_at(const json_t *object, const char *key);

/* These show a member of `object`. */
struct cell cell_figure(const json_t *object, const char *key, double scale, int decimals,
                        const char *unit);
struct cell cell_duration(const json_t *object, const char *key);
const char *cell_word(const json_t *object, const char *key);

enum { CELLS_MAX_COLUMNS = 16 };

/* A table whose columns are as wide as their cells. It starts as {alignments}: a letter for each
 * column, `l` or `r`. */
struct cells {
    const char *alignments;
    char **items;
    size_t count;
};

/* Takes a text for each column, and copies them. */
#define CELLS_ADD(cells, ...) cells_add(cells, (const char *[CELLS_MAX_COLUMNS]){__VA_ARGS__})
void cells_add(struct cells *cells, const char *const row[CELLS_MAX_COLUMNS]);

/* Prints the table, and frees it. */
void cells_finish(struct cells *cells, FILE *out);

/* A user's text must not steer the reader's terminal. Returns `text`, changed in place. */
char *text_without_controls(char *text);

#endif

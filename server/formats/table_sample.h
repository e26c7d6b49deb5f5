/* The first rows of a table as one delimiter splits them, with the kind of each cell. */
#ifndef WARPQ_SERVER_FORMATS_TABLE_SAMPLE_H
#define WARPQ_SERVER_FORMATS_TABLE_SAMPLE_H

#include "server/formats/numeral.h"
#include "server/formats/tally.h"
#include "server/formats/text_cells.h"

/* Comments and empty rows are not among them. */
struct sample_row {
    uint64_t line;
    struct excerpt excerpt;
    size_t count, used; /* As in `struct cells`. */
    uint8_t *kinds;     /* Each a `numeral_kind`, with either decimal mark. */
    size_t numbers, missing, texts;
    size_t number_bytes;
    size_t integers; /* Numbers that are only digits. */
    bool counts_from_0, lists_years;
    bool zero_padded; /* Its second cell is like 05. */
    bool quoted;      /* Its first cell. */
    bool bare_number; /* Some number is not quoted. */
    bool near_number; /* Some text could be a spoilt number. */
};

struct sample {
    struct sample_row *rows;
    size_t count;
    size_t width; /* The count of cells in the rows that hold most of the values; 0 if none do. */
    struct error cut; /* Why it ends early, if it does. */
    char delimiter;
};

/* Bad content only cuts it short. Release it after an error too. */
enum status sample_take(struct sample *sample, struct source *source, char delimiter,
                        struct error *err);
void sample_release(struct sample *sample);

/* Beside text, NA may be a name. */
static inline size_t sample_values(const struct sample_row *row)
{
    return row->numbers + (row->texts == 0 ? row->missing : 0);
}

void tally_add_row(struct tally *tally, const struct sample_row *row);

/* Sets `*delimiter` to what Excel's first line `sep=;` names, or to 0. */
enum status sample_named_delimiter(struct source *source, char *delimiter, struct error *err);

#endif

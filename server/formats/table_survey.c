#include "server/formats/table_survey.h"

#include <inttypes.h>

#include "proto/base.h"
#include "server/formats/warnings.h"

/* On a tie the earlier wins. */
enum { TAB, SEMICOLON, BAR, COMMA, SPACES, CANDIDATES };
static const char delimiters[CANDIDATES] = {'\t', ';', '|', ',', BLANKS};

/* How much of the text it turns into numbers, if it splits the rows at all. */
static size_t score(const struct sample *sample)
{
    size_t bytes = 0;
    for (size_t i = 0; i < sample->count && sample->width > 1; i++)
        if (sample->rows[i].count > 1)
            bytes += sample->rows[i].number_bytes + (sample->rows[i].texts == 0);
    return bytes;
}

static bool has_text_in_every_row(const struct sample *sample)
{
    for (size_t i = 0; i < sample->count; i++)
        if (sample->rows[i].count == sample->width && sample->rows[i].texts == 0)
            return false;
    return true;
}

/* Spaces also stand inside names and dates, so they beat a delimiter only with a row of numbers. */
static const struct sample *choose(const struct sample *samples)
{
    const struct sample *best = NULL;
    size_t most = 0;
    for (int i = 0; i < CANDIDATES; i++)
        if (score(&samples[i]) > most &&
            !(i == SPACES && best && has_text_in_every_row(&samples[i]))) {
            best = &samples[i];
            most = score(best);
        }
    return best ? best : &samples[COMMA];
}

static enum status lay_out(const struct sample *sample, struct table_layout *layout,
                           struct error *err)
{
    if (sample->width > 0) {
        layout_find(sample, layout);
        return WQ_OK;
    }
    if (sample->cut.status != WQ_OK) {
        *err = sample->cut;
        return error_status(err);
    }
    if (sample->count == 0)
        return FAIL(err, WQ_INVALID, "the file holds only comments and empty lines");
    const struct sample_row *last = &sample->rows[sample->count - 1];
    return FAIL(err, WQ_INVALID,
                "the file is text, but no table of numbers: there is none up to line %" PRIu64
                ", which reads '%s'",
                last->line, last->excerpt.text);
}

struct commas {
    const struct sample_row *example; /* NULL unless every line could be one number. */
    bool uneven, zero_padded, under_one_name;
};

static struct commas study_commas(const struct sample *split, const struct sample *whole)
{
    struct commas commas = {0};
    size_t first = 0;
    if (split->count != whole->count)
        return commas;
    while (first < whole->count && whole->rows[first].texts > 0)
        first++;
    for (size_t i = first; i < whole->count; i++) {
        if (whole->rows[i].count > 1 || (whole->rows[i].texts > 0 && split->rows[i].numbers > 0))
            return (struct commas){0};
        if (split->rows[i].count > 1 && !commas.example)
            commas.example = &split->rows[i];
        commas.uneven |= split->rows[i].count == 1 && split->rows[i].numbers == 1;
        commas.zero_padded |= split->rows[i].zero_padded;
    }
    if (!commas.example || first == 0)
        return commas;
    const struct sample_row *above = &split->rows[first - 1];
    commas.under_one_name = above->line + 1 == above[1].line;
    return above->count == 1 ? commas : (struct commas){0};
}

/* A spreadsheet writes one column with decimal commas just as it would two of whole numbers. */
static enum status lay_out_commas(struct reading *reading, const struct sample *samples,
                                  struct table_layout *layout, struct error *err)
{
    struct commas commas = study_commas(&samples[COMMA], &samples[SEMICOLON]);
    if (!commas.example || !(commas.under_one_name || commas.zero_padded))
        return lay_out(&samples[COMMA], layout, err);
    if (!commas.under_one_name || !(commas.uneven || commas.zero_padded))
        return FAIL(err, WQ_INVALID,
                    "'%s' on line %" PRIu64 " could be one number or several; make the file's "
                    "first line 'sep=;' for one column, or 'sep=,' for several",
                    commas.example->excerpt.text, commas.example->line);
    warning_add(reading->warnings,
                "the header has one name, so '%s' on line %" PRIu64 " was read as one number",
                commas.example->excerpt.text, commas.example->line);
    return lay_out(&samples[SEMICOLON], layout, err);
}

static enum status survey(struct reading *reading, struct sample *samples,
                          struct table_layout *layout, struct error *err)
{
    char named = 0;
    const struct sample *chosen = samples;
    TRY(sample_named_delimiter(&reading->source, &named, err));
    if (named) {
        TRY(sample_take(samples, &reading->source, named, err));
    } else {
        for (int i = 0; i < CANDIDATES; i++)
            TRY(sample_take(&samples[i], &reading->source, delimiters[i], err));
        chosen = choose(samples);
    }
    if (chosen == &samples[COMMA])
        return lay_out_commas(reading, samples, layout, err);
    TRY(lay_out(chosen, layout, err));
    layout->comma_is_likely = layout->delimiter == ';';
    return WQ_OK;
}

enum status table_survey(struct reading *reading, struct table_layout *layout, struct error *err)
{
    struct sample samples[CANDIDATES] = {0};
    enum status status = survey(reading, samples, layout, err);
    for (int i = 0; i < CANDIDATES; i++)
        sample_release(&samples[i]);
    return status;
}

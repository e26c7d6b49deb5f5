#include "server/formats/table_mark.h"

#include <inttypes.h>

static void prove(struct table_mark *mark, char known, uint64_t line, const char *text,
                  size_t length)
{
    mark->known = known;
    mark->must_reread = known == ',' && mark->points.count + mark->commas.count > 0;
    tally_add(&mark->proof, line, text, length);
}

enum numeral_kind mark_learn(struct table_mark *mark, uint64_t line, const char *text,
                             size_t length, struct numeral *numeral)
{
    enum numeral_kind kind = numeral_read(text, length, '.', numeral);
    if (kind == NUMERAL_TEXT && numeral_read(text, length, ',', numeral) == NUMERAL_NUMBER) {
        prove(mark, ',', line, text, length);
        return NUMERAL_NUMBER;
    }
    const struct decimal *decimal = &numeral->decimal;
    if (kind != NUMERAL_NUMBER || !(decimal->has_mark || numeral->group == ','))
        return kind;
    bool two_groups =
        decimal->digits >= 1000 && decimal->digits < 1000000 && !decimal->has_exponent;
    if (two_groups && !decimal->has_mark)
        tally_add(&mark->commas, line, text, length);
    else if (two_groups && !numeral->group && decimal->exponent == -3)
        tally_add(&mark->points, line, text, length);
    else
        prove(mark, '.', line, text, length);
    return kind;
}

enum status mark_settle(struct table_mark *mark, bool comma_is_likely, json_t *warnings,
                        struct error *err)
{
    const struct tally *commas = &mark->commas;
    if (mark->known)
        return WQ_OK;
    if (commas->count == 0) {
        if (comma_is_likely)
            tally_warn(&mark->points, "number",
                       "read with a decimal point, which could also stand between thousands",
                       warnings);
        return WQ_OK;
    }
    if (!comma_is_likely || mark->points.count > 0)
        return FAIL(err, WQ_INVALID,
                    "the comma in '%s' on line %" PRIu64
                    " could be a decimal mark or stand between "
                    "thousands, and no other number tells; save the table without such commas",
                    commas->first.text, commas->line);
    tally_warn(commas, "number",
               "read with a decimal comma, which could also stand between thousands", warnings);
    mark->known = ',';
    mark->must_reread = true;
    return WQ_OK;
}

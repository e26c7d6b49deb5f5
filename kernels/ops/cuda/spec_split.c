/* Which arrays are cut into pieces of rows, and what must hold for the pieces to add up. */
#include "kernels/ops/cuda/spec.h"

#include "proto/json.h"

static enum status add_split(struct user_kernel *user, const json_t *name, struct error *err)
{
    int array = 0;
    TRY(user_pick_array(user, ROLE_ANY, name, &array, err));
    const struct shape *shape = &user->shapes[array];
    if (shape->ndim == 0)
        return FAIL(err, WQ_INVALID, "'%s' is one value, and has no rows", user->names[array]);
    for (int other = 0; other < user->array_count; other++)
        if (user->split[other] && user->shapes[other].dims[0] != shape->dims[0])
            return FAIL(err, WQ_INVALID,
                        "split arrays must have as many rows as each other, but '%s' has shape %s "
                        "and '%s' has %s",
                        user->names[other], shape_format(&user->shapes[other]).text,
                        user->names[array], shape_format(shape).text);
    if (array >= user->input_count && user->outputs[array - user->input_count].summed)
        return FAIL(err, WQ_INVALID,
                    "'%s' has \"combine\", so every piece makes all of it; leave it out of 'split'",
                    user->names[array]);
    user->split[array] = true;
    user->rows = (struct range){0, shape->dims[0]};
    return WQ_OK;
}

static enum status check_output(const struct user_kernel *user, int array, struct error *err)
{
    const struct user_output *output = &user->outputs[array - user->input_count];
    if (!user->split[array] && !output->summed)
        return FAIL(err, WQ_INVALID,
                    "each piece would make its own '%s'; name it in 'split' if it has a row for "
                    "each row, or give it \"combine\": \"sum\"",
                    user->names[array]);
    if (output->partner != NO_ARRAY && user->split[output->partner] != user->split[array])
        return FAIL(err, WQ_INVALID, "'%s' swaps with '%s', so both are split or neither is",
                    user->names[array], user->names[output->partner]);
    return WQ_OK;
}

enum status user_parse_split(struct user_kernel *user, struct error *err)
{
    const json_t *names = user->given.split;
    if (!names)
        return WQ_OK;
    if (json_array_size(names) == 0)
        return FAIL_AT(err, "split", "'split' names no array; leave it out to launch only once");
    for (size_t i = 0; i < json_array_size(names); i++)
        TRY(error_under(error_under_index(add_split(user, json_array_get(names, i), err), err, i),
                        err, "split"));
    for (int array = user->input_count; array < user->array_count; array++)
        TRY(error_under(error_under(check_output(user, array, err), err, user->names[array]), err,
                        "outputs"));
    return WQ_OK;
}

/* NULL, or the use for which every piece needs all of an input. */
static const char *use_of_whole(const struct user_kernel *user, int input)
{
    for (size_t v = 0; v < user->value_count; v++)
        if (user->values[v].kind == VALUE_TEXTURE && user->values[v].array == input)
            return "a texture";
    for (size_t c = 0; c < json_object_size(user->constants); c++)
        if (user->constant_inputs[c] == input)
            return "a constant";
    for (int o = 0; o < user->array_count - user->input_count; o++)
        if (user->outputs[o].summed && user->outputs[o].want == input)
            return "what a combined output is checked against";
    return NULL;
}

/* An input that only starts or checks split outputs need not be named, and need not fit the card.
 */
static bool only_follows_outputs(const struct user_kernel *user, const struct op_layout *layout,
                                 int input)
{
    const struct shape *shape = &user->shapes[input];
    bool follows = false;
    for (int o = 0; o < user->array_count - user->input_count; o++)
        follows |= user->outputs[o].start == input || user->outputs[o].want == input;
    return follows && !layout->inputs[input].exposed && !use_of_whole(user, input) &&
           shape->ndim > 0 && shape->dims[0] == user->rows.count;
}

enum status user_lay_out_split(struct user_kernel *user, struct op_layout *layout,
                               struct error *err)
{
    layout->split = user->given.split ? SPLIT_ROWS : SPLIT_NONE;
    if (!user->given.split)
        return WQ_OK;
    layout->carries = true;
    for (int input = 0; input < user->input_count; input++) {
        if (user->split[input] && use_of_whole(user, input))
            return FAIL_AT(err, "split", "'%s' is %s, so it cannot be split", user->names[input],
                           use_of_whole(user, input));
        user->streams[input] = user->split[input] || only_follows_outputs(user, layout, input);
        layout->inputs[input].whole = !user->streams[input];
    }
    for (size_t o = 0; o < layout->output_count; o++)
        layout->summed[o] = user->outputs[o].summed;
    return WQ_OK;
}

void user_take_rows(struct user_kernel *user, struct range rows)
{
    user->rows = rows;
    for (int array = 0; array < user->array_count; array++)
        if (user->split[array])
            user->shapes[array].dims[0] = rows.count;
}

uint64_t user_piece_offset(const struct user_kernel *piece, int input, int output)
{
    if (!piece->split[output] || piece->streams[input] || piece->shapes[input].ndim == 0)
        return 0;
    return piece->rows.first * shape_row_elements(&piece->shapes[output]) *
           dtype_size(piece->shapes[input].dtype);
}

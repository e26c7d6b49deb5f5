#include "worker/guest/expect.h"

#include <inttypes.h>
#include <math.h>

static json_t *real_to_json(double value)
{
    if (isfinite(value))
        return json_real(value);
    if (isnan(value))
        return json_string("NaN");
    return json_string(value > 0 ? "Infinity" : "-Infinity");
}

static json_t *verdict_to_json(const struct verdict *verdict, const struct user_output *output)
{
    json_t *json = json_pack("{s:I, s:o, s:n, s:n, s:n, s:f, s:f}", "mismatches",
                             (json_int_t)verdict->mismatches, "max_abs_error",
                             real_to_json(verdict->max_error), "index", "got", "want", "rtol",
                             output->rtol, "atol", output->atol);
    if (verdict->mismatches > 0)
        json_object_update_new(
            json, json_pack("{s:I, s:o, s:o}", "index", (json_int_t)verdict->index, "got",
                            real_to_json(verdict->got), "want", real_to_json(verdict->want)));
    return json;
}

static enum status compare(const struct launcher *launcher, int array,
                           const struct user_output *output, struct verdict *verdict,
                           struct error *err)
{
    const struct shape *got = &launcher->user->shapes[array];
    const struct shape *want = &launcher->user->shapes[output->want];
    struct comparison comparison = {.got = launcher->arrays[array],
                                    .want = launcher->arrays[output->want] +
                                            user_piece_offset(launcher->user, output->want, array),
                                    .got_dtype = got->dtype,
                                    .want_dtype = want->dtype,
                                    .count = shape_elements(got),
                                    .one_wanted = want->ndim == 0,
                                    .rtol = output->rtol,
                                    .atol = output->atol};
    return inspect_values(launcher->device, &comparison, verdict, err);
}

enum status expect_compare(const struct launcher *launcher, bool summed, struct verdict *verdicts,
                           struct error *err)
{
    const struct user_kernel *user = launcher->user;
    for (int o = 0; o < user->array_count - user->input_count; o++)
        if (user->outputs[o].want != NO_ARRAY && user->outputs[o].summed == summed)
            TRY(compare(launcher, user->input_count + o, &user->outputs[o], &verdicts[o], err));
    return WQ_OK;
}

void expect_merge(struct verdict *verdict, const struct verdict *later)
{
    bool is_worse =
        later->mismatches > 0 && (verdict->mismatches == 0 || later->rank > verdict->rank);
    struct verdict merged = is_worse ? *later : *verdict;
    merged.mismatches = verdict->mismatches + later->mismatches;
    merged.max_error = isnan(later->max_error) || later->max_error > verdict->max_error
                           ? later->max_error
                           : verdict->max_error;
    *verdict = merged;
}

enum status expect_judge(const struct user_kernel *user, const struct verdict *verdicts,
                         json_t *info, struct error *err)
{
    if (json_object_size(user->given.expect) == 0)
        return WQ_OK;
    json_t *outputs = json_object();
    json_t *check = json_pack("{s:b, s:o}", "passed", true, "outputs", outputs);
    json_object_set_new(info, "check", check);
    enum status status = WQ_OK;
    for (int array = user->input_count; array < user->array_count; array++) {
        const struct user_output *output = &user->outputs[array - user->input_count];
        if (output->want == NO_ARRAY)
            continue;
        struct verdict verdict = verdicts[array - user->input_count];
        json_object_set_new(outputs, user->names[array], verdict_to_json(&verdict, output));
        if (verdict.mismatches == 0)
            continue;
        json_object_set_new(check, "passed", json_false());
        if (!output->only_report && status == WQ_OK)
            status = FAIL(err, WQ_CHECK_FAILED,
                          "%" PRIu64 " of the %" PRIu64
                          " elements of '%s' differ from '%s' by more than atol %g and rtol %g "
                          "allow; the worst is [%" PRIu64 "], which is %.9g and should be %.9g",
                          verdict.mismatches, shape_elements(&user->shapes[array]),
                          user->names[array], user->names[output->want], output->atol, output->rtol,
                          verdict.index, verdict.got, verdict.want);
    }
    return status;
}

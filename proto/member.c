#include "proto/member.h"

#include "proto/json.h"

enum status member_text(const json_t *object, const char *key, const char **text, struct error *err)
{
    const json_t *json = json_object_get(object, key);
    *text = json_string_value(json);
    if (!*text)
        return FAIL_AT(err, key, "'%s' must be a string, not %s", key, json_kind(json));
    return WQ_OK;
}

enum status member_pick(const json_t *object, const char *key, const char *const *names, int *index,
                        struct error *err)
{
    const char *word = NULL;
    TRY(member_text(object, key, &word, err));
    return error_under(names_pick(names, key, word, index, err), err, key);
}

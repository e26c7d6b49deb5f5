#include "proto/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

enum { MAX_COMPARED = 64 };

enum status name_check(const char *what, const char *name, struct error *err)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_')
        length++;
    if (length > 0 && length < NAME_SIZE && !name[length] && !isdigit((unsigned char)*name))
        return WQ_OK;
    return FAIL(err, WQ_INVALID,
                "the %s name '%.64s' is not a C identifier of at most %d characters", what, name,
                NAME_SIZE - 1);
}

int names_find(const char *const *names, const char *word)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], word) == 0)
            return i;
    return -1;
}

/* Levenshtein's distance, blind to letter case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, MAX_COMPARED);
    size_t b_length = strnlen(b, MAX_COMPARED);
    size_t row[MAX_COMPARED + 1];
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]);
            size_t best = min_u64(diagonal + differ, min_u64(row[j], row[j + 1]) + 1);
            diagonal = row[j + 1];
            row[j + 1] = best;
        }
    }
    return row[b_length];
}

static const char *nearest_name(const char *const *names, const char *word)
{
    const char *nearest = NULL;
    size_t least = strlen(word) / 2 + 1;
    for (; *names; names++) {
        size_t distance = edit_distance(*names, word);
        if (distance < least) {
            least = distance;
            nearest = *names;
        }
    }
    return nearest;
}

enum status names_pick(const char *const *names, const char *what, const char *word, int *index,
                       struct error *err)
{
    *index = names_find(names, word);
    if (*index >= 0)
        return WQ_OK;

    struct text text;
    FILE *out = text_open(&text);
    const char *nearest = nearest_name(names, word);
    if (nearest)
        fprintf(out, "did you mean '%s'? ", nearest);
    fputs(names[0] ? "known: " : "there are none here", out);
    for (int i = 0; names[i]; i++)
        fprintf(out, "%s%s", i ? ", " : "", names[i]);
    char *hint = text_take(&text);
    error_set(err, WQ_INVALID, "unknown %s '%.64s'; %s", what, word, hint);
    free(hint);
    return WQ_INVALID;
}

enum status names_check_keys(const char *const *names, const char *what, json_t *object,
                             struct error *err)
{
    if (!json_is_object(object))
        return FAIL(err, WQ_INVALID, "expected an object of %ss, not %s", what, json_kind(object));
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach (object, key, value) {
        int index = 0;
        TRY(error_under(names_pick(names, what, key, &index, err), err, key));
    }
    return WQ_OK;
}

#include "client/run/recipe.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "client/run/value.h"
#include "client/shell.h"
#include "kernels/ops.h"
#include "proto/base.h"
#include "proto/spec.h"

static bool ends_in(const char *word, const char *ending)
{
    size_t length = strlen(word);
    return length >= strlen(ending) && strcasecmp(word + length - strlen(ending), ending) == 0;
}

/* 0 unless the word is NAME=VALUE. A path may have a '=' too, as in runs/lr=2/job.json. */
static size_t name_length(const char *word)
{
    size_t length = strcspn(word, "=");
    bool is_dotted = !strncmp(word, "labels.", strlen("labels.")) ||
                     !strncmp(word, "headers.", strlen("headers."));
    return word[length] && (is_dotted || !memchr(word, '/', length)) ? length : 0;
}

static struct field *field_called(struct recipe *recipe, const char *name, size_t length)
{
    for (struct field *field = recipe->fields; field < recipe->fields + recipe->field_count;
         field++)
        if (strlen(field->name) == length && strncmp(field->name, name, length) == 0)
            return field;
    struct field *field = APPEND(recipe->fields, recipe->field_count);
    field->name = text_format("%.*s", (int)length, name);
    return field;
}

/* A name that is no file is tried as a pattern. One with a {NAME} is looked up trial by trial. */
static enum status add_files(struct field *field, const char *pattern, struct error *err)
{
    bool is_pattern = strpbrk(pattern, "*?[") && !strchr(pattern, '{');
    if (access(pattern, F_OK) == 0 || !is_pattern) {
        *APPEND(field->values, field->count) = text_format("@%s", pattern);
        return WQ_OK;
    }
    glob_t found = {0};
    size_t before = field->count;
    glob(pattern, GLOB_TILDE | GLOB_MARK, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        if (!ends_in(found.gl_pathv[i], "/"))
            *APPEND(field->values, field->count) = text_format("@%s", found.gl_pathv[i]);
    globfree(&found);
    field->varies = true;
    return field->count > before ? WQ_OK : FAIL(err, WQ_INVALID, "no file matches %.200s", pattern);
}

static enum status add_value(struct field *field, const char *value, struct error *err)
{
    if (*value != '@') {
        *APPEND(field->values, field->count) = text_duplicate(value);
        return WQ_OK;
    }
    char *pattern = shell_expand_home(value + 1);
    enum status status = add_files(field, pattern, err);
    free(pattern);
    return status;
}

/* Files may be named again and again, as a shell does with x=@{a,b}.npy. */
static enum status add_field(struct recipe *recipe, const char *name, size_t length,
                             const char *value, struct error *err)
{
    struct field *field = field_called(recipe, name, length);
    if (field->count > 0 && (*value != '@' || *field->values[0] != '@'))
        return FAIL(err, WQ_INVALID,
                    "'%.64s' is given twice; --sweep %.64s=A,B tries several values", field->name,
                    field->name);
    field->varies |= field->count > 0;
    return add_value(field, value, err);
}

static enum status add_sweep(struct recipe *recipe, const char *sweep, struct error *err)
{
    size_t length = name_length(sweep);
    if (length == 0)
        return FAIL(err, WQ_INVALID, "--sweep takes NAME=A,B,..., not '%.64s'", sweep);
    struct field *field = field_called(recipe, sweep, length);
    if (field->count > 0)
        return FAIL(err, WQ_INVALID, "'%.64s' is swept, and given again", field->name);
    field->varies = field->is_swept = true;
    for (const char *at = sweep + length; *at; at += length) {
        length = value_item_length(++at);
        if (length == 0)
            return FAIL(err, WQ_INVALID, "--sweep %.100s has an empty value", sweep);
        char *value = text_format("%.*s", (int)length, at);
        enum status status = add_value(field, value, err);
        free(value);
        TRY(status);
    }
    return WQ_OK;
}

static enum status take_jobs(struct recipe *recipe, json_t *loaded, const char *path,
                             struct error *err)
{
    recipe->is_listed = json_is_array(loaded);
    recipe->bases = recipe->is_listed ? loaded : json_pack("[o]", loaded);
    if (json_array_size(recipe->bases) == 0)
        return FAIL(err, WQ_INVALID, "the list in %.200s has no jobs", path);
    for (size_t i = 0; i < json_array_size(recipe->bases); i++)
        if (!json_is_object(json_array_get(recipe->bases, i)))
            return FAIL(err, WQ_INVALID, "%.200s has %s where a job should be, which is an object",
                        path, json_kind(json_array_get(recipe->bases, i)));
    return WQ_OK;
}

static enum status load_jobs(struct recipe *recipe, const char *path, struct error *err)
{
    json_t *text = NULL;
    json_t *loaded = NULL;
    TRY(value_load_text(path, &text, err));
    enum status status = spec_load(json_string_value(text), json_string_length(text), &loaded, err);
    json_decref(text);
    if (status == WQ_OK)
        return take_jobs(recipe, loaded, path, err);
    struct error cause = *err;
    return FAIL(err, status, "%.100s: %.400s", path, cause.message);
}

static const char *code_field(const char *word)
{
    return ends_in(word, ".cu") ? "source" : ends_in(word, ".ptx") ? "ptx" : NULL;
}

/* An op's name, or the file of a job. */
static enum status add_base(struct recipe *recipe, const char *word, struct error *err)
{
    if (recipe->bases)
        return FAIL(err, WQ_INVALID,
                    "unexpected argument '%.100s'; a file is given as NAME=@FILE, and many as "
                    "NAME=@'PATTERN'",
                    word);
    if (ends_in(word, ".json") || strcmp(word, "-") == 0 || strchr(word, '/'))
        return load_jobs(recipe, word, err);
    const struct op *op = NULL;
    TRY(op_find(word, op_table, &op, err));
    recipe->bases = json_pack("[{s:s}]", "op", op->name);
    return WQ_OK;
}

static enum status add_word(struct recipe *recipe, const char *word, struct error *err)
{
    size_t length = name_length(word);
    if (length > 0)
        return add_field(recipe, word, length, word + length + 1, err);
    const char *name = code_field(word);
    if (!name)
        return add_base(recipe, word, err);
    char *value = text_format("@%s", word);
    enum status status = add_field(recipe, name, strlen(name), value, err);
    free(value);
    return status;
}

static enum status count_trials(struct recipe *recipe, struct error *err)
{
    const struct field *many_files = NULL;
    recipe->trial_count = json_array_size(recipe->bases);
    recipe->is_batch = recipe->is_listed;
    for (struct field *field = recipe->fields; field < recipe->fields + recipe->field_count;
         field++) {
        bool is_of_files = field->varies && !field->is_swept;
        if (is_of_files && many_files)
            return FAIL(err, WQ_INVALID,
                        "both '%.64s' and '%.64s' name many files; to pair them, write the second "
                        "as @'DIR/{%.64s}.EXT', and for every combination use --sweep",
                        many_files->name, field->name, many_files->name);
        many_files = is_of_files ? field : many_files;
        recipe->is_batch |= field->varies;
        recipe->trial_count = min_u64(recipe->trial_count * field->count, RECIPE_MAX_TRIALS + 1);
    }
    if (recipe->trial_count > RECIPE_MAX_TRIALS)
        return FAIL(err, WQ_INVALID, "that makes more than %d jobs", RECIPE_MAX_TRIALS);
    return WQ_OK;
}

enum status recipe_read(struct recipe *recipe, struct flag_list words, struct flag_list sweeps,
                        struct error *err)
{
    bool has_code = false;
    for (size_t i = 0; i < words.count; i++) {
        TRY(add_word(recipe, words.items[i], err));
        has_code |= !name_length(words.items[i]) && code_field(words.items[i]);
    }
    for (size_t i = 0; i < sweeps.count; i++)
        TRY(add_sweep(recipe, sweeps.items[i], err));
    if (!recipe->bases && !has_code)
        return FAIL(err, WQ_INVALID,
                    "name an op, a .cu file or a .json file; `warpq ops` lists the ops");
    if (!recipe->bases)
        recipe->bases = json_pack("[{s:s}]", "op", "cuda");
    return count_trials(recipe, err);
}

void recipe_release(struct recipe *recipe)
{
    for (struct field *field = recipe->fields; field < recipe->fields + recipe->field_count;
         field++) {
        for (size_t i = 0; i < field->count; i++)
            free(field->values[i]);
        free(field->values);
        free(field->name);
    }
    free(recipe->fields);
    json_decref(recipe->bases);
}

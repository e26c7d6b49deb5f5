#include "client/run/saver.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base.h"

#define OUTPUT_MARK "{output}"

static bool is_folder(const char *pattern)
{
    struct stat facts;
    return (*pattern && pattern[strlen(pattern) - 1] == '/') ||
           (stat(pattern, &facts) == 0 && S_ISDIR(facts.st_mode));
}

static char *path_in_folder(const struct saver *saver, struct trial trial, const char *folder,
                            const char *output, bool is_one_of_several)
{
    char *stem = trial_stem(trial);
    bool names_output = is_one_of_several || !*stem;
    char *path = text_format("%s%s%s%s%s.%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                             stem, *stem && names_output ? "-" : "", names_output ? output : "",
                             saver->download.format);
    free(stem);
    return path;
}

static char *path_of(const struct saver *saver, struct trial trial, const char *output,
                     bool is_one_of_several)
{
    char *filled = trial_path(trial, saver->pattern);
    for (char *mark = filled; (mark = strstr(mark, OUTPUT_MARK));) {
        char *before = filled;
        int at = (int)(mark - before);
        filled = text_format("%.*s%s%s", at, before, output, mark + strlen(OUTPUT_MARK));
        mark = filled + at + strlen(output);
        free(before);
    }
    if (!is_folder(saver->pattern))
        return filled;
    char *path = path_in_folder(saver, trial, filled, output, is_one_of_several);
    free(filled);
    return path;
}

/* Sets `key` to what tells that file from all others. False if there is no such file. */
static bool identify(const char *path, char key[48])
{
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode))
        return false;
    snprintf(key, 48, "%jx %jx", (uintmax_t)facts.st_dev, (uintmax_t)facts.st_ino);
    return true;
}

static void note_inputs(struct trial trial, json_t *inputs)
{
    for (size_t i = 0; i < trial.recipe->field_count; i++) {
        char *value = trial_value(trial, &trial.recipe->fields[i]);
        char key[48];
        if (*value == '@' && identify(value + 1, key))
            json_object_set_new(inputs, key, json_true());
        free(value);
    }
}

static enum status check_path(struct trial trial, const char *path, const json_t *inputs,
                              json_t *taken, struct error *err)
{
    char key[48];
    if (identify(path, key) && json_object_get(inputs, key))
        return FAIL(err, WQ_INVALID, "an output would replace the input %.200s", path);
    const json_t *other = json_object_get(taken, path);
    if (!other || strcmp(path, "/dev/null") == 0) {
        json_object_set_new_nocheck(taken, path, json_integer((json_int_t)trial.index));
        return WQ_OK;
    }
    char *first = trial_title((struct trial){trial.recipe, (size_t)json_integer_value(other)});
    char *second = trial_title(trial);
    error_set(err, WQ_INVALID,
              "%.100s and %.100s would both be written to %.100s; give -o a folder, or put a "
              "{NAME} in it that tells them apart",
              first, second, path);
    free(first);
    free(second);
    return WQ_INVALID;
}

static enum status check_paths(const struct saver *saver, const struct recipe *recipe,
                               struct error *err)
{
    json_t *inputs = json_object();
    json_t *taken = json_object();
    enum status status = WQ_OK;
    for (struct trial trial = {recipe, 0}; trial.index < recipe->trial_count; trial.index++)
        note_inputs(trial, inputs);
    for (struct trial trial = {recipe, 0}; trial.index < recipe->trial_count && status == WQ_OK;
         trial.index++) {
        char *path = path_of(saver, trial, saver->pick ? saver->pick : "out", false);
        status = check_path(trial, path, inputs, taken, err);
        free(path);
    }
    json_decref(taken);
    json_decref(inputs);
    return status;
}

static bool names_a_field(const char *pattern, const struct recipe *recipe)
{
    char *filled = trial_path((struct trial){recipe, 0}, pattern);
    bool differs = strcmp(filled, pattern) != 0;
    free(filled);
    return differs;
}

enum status saver_prepare(struct saver *saver, const struct recipe *recipe, struct error *err)
{
    if (!saver->pattern && (saver->pick || saver->download.format || saver->download.top))
        return FAIL(err, WQ_INVALID, "--pick, --format and --top need -o FILE, or -o - to print");
    if (!saver->pattern)
        return WQ_OK;
    const char *format = NULL;
    TRY(download_choose_format(&saver->download, is_folder(saver->pattern) ? "/" : saver->pattern,
                               &format, err));
    saver->download.format = format;
    if (recipe->is_batch || names_a_field(saver->pattern, recipe))
        TRY(check_paths(saver, recipe, err));
    char *path =
        path_of(saver, (struct trial){recipe, 0}, saver->pick ? saver->pick : "out", false);
    /* The outputs' names are not known yet, so a folder that has one in it is not made. */
    char *mark = strstr(saver->pattern, OUTPUT_MARK);
    enum status status = mark && strchr(mark, '/') ? WQ_OK : download_prepare(path, err);
    free(path);
    return status;
}

static enum status save_output(const struct saver *saver, struct api *api, const json_t *job,
                               const char *name, char *path, json_t *files, struct error *err)
{
    char *target = text_format("/v1/jobs/%s/outputs/%s", json_text_at(job, "id"), name);
    enum status status = download_array(api, target, &saver->download, path, err);
    if (status == WQ_OK)
        json_array_append_new(files, json_lossy_string(path));
    free(path);
    return status;
}

static enum status save_outputs(const struct saver *saver, struct api *api, struct trial trial,
                                const json_t *job, json_t *files, struct error *err)
{
    json_t *outputs = json_member(job, "outputs");
    bool has_room = is_folder(saver->pattern) || strstr(saver->pattern, OUTPUT_MARK);
    const char *name = NULL;
    if (saver->pick || !has_room || json_object_size(outputs) <= 1) {
        TRY(download_pick_output(job, saver->pick, &name, err));
        return save_output(saver, api, job, name, path_of(saver, trial, name, false), files, err);
    }
    json_t *output = NULL;
    json_object_foreach (outputs, name, output)
        TRY(save_output(saver, api, job, name, path_of(saver, trial, name, true), files, err));
    return WQ_OK;
}

enum status saver_save(const struct saver *saver, struct api *api, struct trial trial,
                       const json_t *job, json_t *files, struct error *err)
{
    if (saver->pattern)
        TRY(save_outputs(saver, api, trial, job, files, err));
    if (saver->forgets)
        TRY(api_ask(api, "DELETE", text_format("/v1/jobs/%s", json_text_at(job, "id")), err));
    return WQ_OK;
}

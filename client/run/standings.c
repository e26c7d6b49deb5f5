#include "client/run/standings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "client/follow.h"
#include "proto/base.h"
#include "proto/cells.h"

enum rank { RANK_RIGHT, RANK_MISMATCHED, RANK_FAILED };

struct standing {
    struct trial trial;
    enum rank rank;
    double seconds; /* NaN if it was not measured. */
    char *entry;    /* Its JSON. As text, a hundred thousand of them take little memory. */
};

/* An input that is made on the card is not the work that was asked for. */
static bool counts_as_work(const json_t *job, const json_t *kernel)
{
    return strcmp(json_text_at(kernel, "op"), "fill") != 0 ||
           strcmp(json_text_at(job, "op"), "fill") == 0;
}

static const json_t *longest_kernel(const json_t *job)
{
    const json_t *kernels = json_member(json_member(job, "metrics"), "kernels");
    const json_t *longest = NULL;
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        if (counts_as_work(job, kernel) &&
            json_number_at(kernel, "seconds") > json_number_at(longest, "seconds"))
            longest = kernel;
    }
    return longest;
}

/* The one whose figures are shown. If the job only compiled, that is its first. */
static const json_t *main_kernel(const json_t *job)
{
    const json_t *compiled = json_member(json_member(job, "info"), "kernels");
    return compiled ? json_array_get(compiled, 0) : longest_kernel(job);
}

/* Ranks work side by side, so it is the slowest one's sum. */
static double kernel_seconds(const json_t *job)
{
    const json_t *kernels = json_member(json_member(job, "metrics"), "kernels");
    double slowest = NAN;
    for (int64_t rank = 0; longest_kernel(job) && rank < json_integer_at(job, "gpus"); rank++) {
        double sum = 0;
        for (size_t i = 0; i < json_array_size(kernels); i++) {
            const json_t *kernel = json_array_get(kernels, i);
            if (counts_as_work(job, kernel) && json_integer_at(kernel, "rank") == rank)
                sum += json_number_at(kernel, "seconds");
        }
        slowest = fmax(slowest, sum);
    }
    return slowest;
}

/* A list of each step's info. */
static json_t *infos_of(const json_t *job)
{
    json_t *info = json_member(job, "info");
    json_t *infos = json_member(info, "steps") ? json_array() : json_pack("[O?]", info);
    const char *name = NULL;
    json_t *of_step = NULL;
    json_object_foreach (json_member(info, "steps"), name, of_step)
        json_array_append(infos, of_step);
    return infos;
}

static void judge(struct standing *standing, const json_t *job)
{
    json_t *infos = infos_of(job);
    double medians_s = 0;
    for (size_t i = 0; i < json_array_size(infos); i++) {
        const json_t *info = json_array_get(infos, i);
        medians_s += json_number_at(json_member(info, "timing"), "median_s");
        if (json_is_false(json_member(json_member(info, "check"), "passed")))
            standing->rank = RANK_MISMATCHED;
    }
    json_decref(infos);
    standing->seconds = medians_s > 0 ? medians_s : kernel_seconds(job);
}

void standings_add(struct standings *standings, struct trial trial, const json_t *job,
                   json_t *files, const struct error *problem)
{
    struct standing *standing = APPEND(standings->items, standings->count);
    standing->trial = trial;
    judge(standing, job);
    if (problem || !job_is(job, "succeeded"))
        standing->rank = RANK_FAILED;
    standings->failure_count += standing->rank == RANK_FAILED;
    json_t *error = problem ? error_to_json(problem) : json_incref(json_member(job, "error"));
    json_t *entry =
        json_pack("{s:o, s:b, s:o, s:o?, s:o, s:O?}", "case", trial_case(trial), "ok",
                  standing->rank != RANK_FAILED, "seconds", json_measured(standing->seconds),
                  "error", error, "files", files ? files : json_array(), "job", job);
    standing->entry = json_dumps(entry, JSON_COMPACT);
    json_decref(entry);
}

static int compare(const void *left, const void *right)
{
    const struct standing *a = left;
    const struct standing *b = right;
    double a_s = a->rank == RANK_FAILED || isnan(a->seconds) ? INFINITY : a->seconds;
    double b_s = b->rank == RANK_FAILED || isnan(b->seconds) ? INFINITY : b->seconds;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a_s != b_s)
        return a_s < b_s ? -1 : 1;
    return a->trial.index < b->trial.index ? -1 : 1;
}

static void sort(struct standings *standings)
{
    if (standings->count > 0)
        qsort(standings->items, standings->count, sizeof *standings->items, compare);
}

/* What is worth a glance: a scalar that it gave, its files, and the advice that it got. */
static char *describe_result(const struct standing *standing, const json_t *entry)
{
    const json_t *job = json_member(entry, "job");
    struct text text;
    FILE *out = text_open(&text);
    fputs(standing->rank == RANK_MISMATCHED ? " CHECK FAILED" : "", out);
    const char *name = NULL;
    json_t *output = NULL;
    json_object_foreach (json_member(job, "outputs"), name, output) {
        if (json_array_size(json_member(output, "shape")) > 0)
            continue;
        fprintf(out, " %s=", name);
        json_dumpf(json_member(output, "values"), out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    }
    const json_t *files = json_member(entry, "files");
    for (size_t i = 0; i < json_array_size(files); i++)
        fprintf(out, " %s", json_string_value(json_array_get(files, i)));
    const json_t *kernel = main_kernel(job);
    if (kernel && !longest_kernel(job))
        fprintf(out, " %s registers", cell_figure(kernel, "registers", 1, 0, "").text);
    const json_t *advice = json_member(kernel, "advice");
    for (size_t i = 0; i < json_array_size(advice); i++)
        fprintf(out, " (%s)", json_text_at(json_array_get(advice, i), "code"));
    return text_take(&text);
}

/* A benchmark's, if the kernel had one, since the time is that too. */
static double bytes_per_s(const json_t *job, const json_t *kernel)
{
    const json_t *info = json_member(job, "info");
    const json_t *of_step = json_member(json_member(info, "steps"), json_text_at(kernel, "step"));
    const json_t *timing = json_member(json_member(kernel, "step") ? of_step : info, "timing");
    return figure_at(json_member(timing, "bytes_per_s") ? timing : kernel, "bytes_per_s");
}

static void add_row(struct cells *cells, const struct standing *standing, const char *title,
                    const json_t *entry)
{
    const json_t *job = json_member(entry, "job");
    const json_t *kernel = main_kernel(job);
    const json_t *occupancy = json_member(kernel, "occupancy");
    char *result = describe_result(standing, entry);
    double rate = bytes_per_s(job, kernel);
    double peak = figure_at(json_member(json_member(job, "metrics"), "gpu"), "peak_bytes_per_s");
    CELLS_ADD(cells, title, cell_of_seconds(standing->seconds).text,
              cell_figure(occupancy, "theoretical", 100, 0, "%").text,
              cell_word(occupancy, "limiter"), cell_of(1e-9 * rate, 1, "").text,
              cell_of(100 * rate / peak, 0, "%").text, json_text_at(job, "id"),
              result + (*result != '\0'));
    free(result);
}

static void print_remarks(FILE *out, const struct standing *standing, const char *title,
                          const json_t *entry)
{
    const json_t *job = json_member(entry, "job");
    const json_t *warnings = json_member(job, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        fprintf(out, "%s: warning: %s\n", title, json_string_value(json_array_get(warnings, i)));
    if (standing->rank != RANK_FAILED)
        return;
    const json_t *error = json_member(entry, "error");
    fprintf(out, "FAILED %s: ", title);
    if (error)
        fprintf(out, "%s: %s", json_text_at(error, "code"), json_text_at(error, "message"));
    else
        fputs(json_text_at(job, "state"), out);
    if (job)
        fprintf(out, " (job %s)", json_text_at(job, "id"));
    fputc('\n', out);
}

void standings_print(struct standings *standings, FILE *out)
{
    sort(standings);
    struct cells cells = {.alignments = "lrrlrrll"};
    if (standings->failure_count < standings->count)
        CELLS_ADD(&cells, "case", "time", "occupancy", "limiter", "GB/s", "of peak", "job",
                  "result");
    struct text text;
    FILE *remarks = text_open(&text);
    for (size_t i = 0; i < standings->count; i++) {
        const struct standing *standing = &standings->items[i];
        json_t *entry = json_loads(standing->entry, JSON_ALLOW_NUL, NULL);
        char *title = trial_title(standing->trial);
        if (standing->rank != RANK_FAILED)
            add_row(&cells, standing, title, entry);
        print_remarks(remarks, standing, title, entry);
        free(title);
        json_decref(entry);
    }
    bool has_table = cells.count > 0;
    cells_finish(&cells, out);
    char *said = text_without_controls(text_take(&text));
    fprintf(out, "%s%s%s", has_table ? "\n" : "", said, *said ? "\n" : "");
    free(said);
}

void standings_print_json(struct standings *standings, const char *batch, FILE *out)
{
    sort(standings);
    json_print_lossy_string(out, "{\"batch\":", batch);
    fputs(",\"results\":[", out);
    for (size_t i = 0; i < standings->count; i++)
        fprintf(out, "%s%s", i ? "," : "", standings->items[i].entry);
    fputs("]}\n", out);
}

void standings_release(struct standings *standings)
{
    for (size_t i = 0; i < standings->count; i++)
        free(standings->items[i].entry);
    free(standings->items);
}

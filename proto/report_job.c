/* A job in full: its state, its outputs and its table of kernels. */
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/cells.h"
#include "proto/json.h"
#include "proto/report_parts.h"
#include "proto/utf8.h"

enum { NAME_WIDTH = 34, MAX_VALUES_SHOWN = 200 };

static void print_json(FILE *out, const json_t *value)
{
    char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    fprintf(out, " %.*s%s", MAX_VALUES_SHOWN, text, strlen(text) > MAX_VALUES_SHOWN ? " ..." : "");
    free(text);
}

static void print_heading(FILE *out, const json_t *job)
{
    fprintf(out, "job %s: %s %s", json_text_at(job, "id"),
            json_member(job, "op") ? json_text_at(job, "op") : "steps", json_text_at(job, "state"));
    size_t ranks = json_array_size(json_member(job, "workers"));
    const json_t *metrics = json_member(job, "metrics");
    if (ranks > 0)
        fprintf(out, " on the %s back end, %zu rank%s", json_text_at(job, "backend"), ranks,
                ranks > 1 ? "s" : "");
    if (json_member(metrics, "transport"))
        fprintf(out, " over %s", json_text_at(metrics, "transport"));
    fputc('\n', out);
    const json_t *why =
        json_member(job, "error") ? json_member(job, "error") : json_member(job, "reason");
    if (why)
        fprintf(out, "%s: %s\n", json_text_at(why, "code"), json_text_at(why, "message"));
}

static void print_outputs(FILE *out, json_t *outputs)
{
    const char *name = NULL;
    json_t *output = NULL;
    json_object_foreach (outputs, name, output) {
        fprintf(out, "%s: %s", name, json_text_at(output, "dtype"));
        print_json(out, json_member(output, "shape"));
        if (json_member(output, "values")) {
            fputs(" =", out);
            print_json(out, json_member(output, "values"));
        }
        fputc('\n', out);
    }
}

static void print_title(FILE *out, const json_t *kernel)
{
    const char *step = json_text_at(kernel, "step");
    fprintf(out, "\n%s%s%s\n", step, *step ? ": " : "", json_text_at(kernel, "name"));
}

static void print_advice(FILE *out, const json_t *advice)
{
    for (size_t i = 0; i < json_array_size(advice); i++)
        fprintf(out, "  %s: %s\n", json_text_at(json_array_get(advice, i), "code"),
                json_text_at(json_array_get(advice, i), "message"));
}

static void print_findings(FILE *out, const json_t *kernel)
{
    const json_t *counters = json_member(kernel, "counters");
    if (!counters && json_array_size(json_member(kernel, "advice")) == 0)
        return;
    print_title(out, kernel);
    if (counters)
        fprintf(out,
                "  achieved occupancy %s, %s MB of DRAM, %s sectors a request, %s bank conflicts, "
                "%s threads a warp\n",
                cell_figure(json_member(kernel, "occupancy"), "achieved", 100, 0, "%").text,
                cell_figure(counters, "dram_bytes", 1e-6, 1, "").text,
                cell_figure(counters, "sectors_per_request", 1, 1, "").text,
                cell_figure(counters, "bank_conflicts", 1, 0, "").text,
                cell_figure(counters, "active_threads_per_warp", 1, 1, "").text);
    print_advice(out, json_member(kernel, "advice"));
}

static void print_compiled(FILE *out, const json_t *kernel)
{
    const json_t *occupancy = json_member(kernel, "occupancy");
    print_title(out, kernel);
    fprintf(
        out,
        "  %s registers, %s bytes shared, %s local; occupancy %s with %s threads, limited by %s\n",
        cell_figure(kernel, "registers", 1, 0, "").text,
        cell_figure(kernel, "shared_bytes", 1, 0, "").text,
        cell_figure(kernel, "local_bytes", 1, 0, "").text,
        cell_figure(occupancy, "theoretical", 100, 0, "%").text,
        cell_figure(kernel, "threads", 1, 0, "").text, cell_word(occupancy, "limiter"));
    print_advice(out, json_member(kernel, "advice"));
}

static void print_solver(FILE *out, const json_t *info)
{
    fprintf(out, "%s after %s iteration%s",
            json_is_true(json_member(info, "converged")) ? "converged" : "NOT CONVERGED",
            cell_figure(info, "iterations", 1, 0, "").text,
            json_number_at(info, "iterations") == 1 ? "" : "s");
    if (json_is_number(json_member(info, "change")))
        fprintf(out, ", change %.3g", json_number_at(info, "change"));
    if (json_member(info, "edges_per_second"))
        fprintf(out, ", %.3g edges a second", json_number_at(info, "edges_per_second"));
    fputc('\n', out);
}

static void print_step_info(FILE *out, const char *step, const json_t *info)
{
    const json_t *check = json_member(info, "check");
    const json_t *timing = json_member(info, "timing");
    const char *colon = *step ? ": " : "";
    if (json_member(info, "iterations")) {
        fprintf(out, "%s%s", step, colon);
        print_solver(out, info);
    }
    if (check)
        fprintf(out, "%s%scheck %s\n", step, colon,
                json_is_true(json_member(check, "passed")) ? "passed" : "FAILED");
    if (timing)
        fprintf(out, "%s%smedian %s, least %s, noise %s, over %s launches\n", step, colon,
                cell_duration(timing, "median_s").text, cell_duration(timing, "min_s").text,
                cell_figure(timing, "noise", 100, 1, "%").text,
                cell_figure(timing, "launches", 1, 0, "").text);
    for (size_t i = 0; i < json_array_size(json_member(info, "kernels")); i++)
        print_compiled(out, json_array_get(json_member(info, "kernels"), i));
}

static void print_info(FILE *out, const json_t *info)
{
    const char *name = NULL;
    json_t *of_step = NULL;
    json_object_foreach (json_member(info, "steps"), name, of_step)
        print_step_info(out, name, of_step);
    if (!json_member(info, "steps"))
        print_step_info(out, "", info);
}

static void print_kernels(FILE *out, const json_t *kernels)
{
#define ROW "%-*s %4s %8s %10s %9s %-13s %8s %7s %s\n"
    fprintf(out, "\n" ROW, NAME_WIDTH, "kernel", "rank", "launches", "time", "occupancy", "limiter",
            "GB/s", "of peak", "bound");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        const json_t *occupancy = json_member(kernel, "occupancy");
        const char *step = json_text_at(kernel, "step");
        char name[NAME_WIDTH + 1];
        if (snprintf(name, sizeof name, "%s%s%s", step, *step ? ": " : "",
                     json_text_at(kernel, "name")) > NAME_WIDTH)
            text_copy(name + utf8_floor(name, NAME_WIDTH - 3), sizeof "...", "...");
        fprintf(
            out, ROW, NAME_WIDTH, name, cell_figure(kernel, "rank", 1, 0, "").text,
            cell_figure(kernel, "launches", 1, 0, "").text, cell_duration(kernel, "seconds").text,
            cell_figure(occupancy, "theoretical", 100, 0, "%").text,
            cell_word(occupancy, "limiter"), cell_figure(kernel, "bytes_per_s", 1e-9, 1, "").text,
            cell_figure(kernel, "bandwidth_fraction", 100, 0, "%").text,
            cell_word(kernel, "bound"));
    }
#undef ROW
    for (size_t i = 0; i < json_array_size(kernels); i++)
        print_findings(out, json_array_get(kernels, i));
}

static void print_metrics(FILE *out, const json_t *metrics)
{
    const json_t *stages = json_member(metrics, "stages");
    fprintf(out, "\nqueued %s, ran %s, overlap %s\n", cell_duration(metrics, "queue_s").text,
            cell_duration(metrics, "run_s").text,
            cell_figure(metrics, "overlap", 100, 0, "%").text);
    fprintf(out, "read %s, copy in %s, kernels %s, copy out %s, write %s (summed over ranks)\n",
            cell_duration(stages, "read_s").text, cell_duration(stages, "copy_in_s").text,
            cell_duration(stages, "kernels_s").text, cell_duration(stages, "copy_out_s").text,
            cell_duration(stages, "write_s").text);
    if (json_array_size(json_member(metrics, "kernels")) > 0)
        print_kernels(out, json_member(metrics, "kernels"));
    if (json_member(metrics, "unmeasured"))
        fprintf(out, "\nNot measured: %s\n", json_text_at(metrics, "unmeasured"));
    if (json_member(metrics, "unprofiled"))
        fprintf(out, "\nNo counters: %s\n", json_text_at(metrics, "unprofiled"));
}

void report_warnings(FILE *out, const json_t *reply)
{
    const json_t *warnings = json_member(reply, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        fprintf(out, "warning: %s\n", json_string_value(json_array_get(warnings, i)));
}

static void print_job(FILE *out, const json_t *job)
{
    print_heading(out, job);
    report_warnings(out, job);
    const char *log = json_text_at(job, "log");
    if (*log)
        fprintf(out, "\n%s%s\n", log, log[strlen(log) - 1] == '\n' ? "" : "\n");
    print_outputs(out, json_member(job, "outputs"));
    print_info(out, json_member(job, "info"));
    if (json_member(job, "metrics"))
        print_metrics(out, json_member(job, "metrics"));
}

void report_job(FILE *out, const json_t *reply)
{
    const json_t *jobs = json_member(reply, "jobs");
    if (!jobs)
        print_job(out, reply);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        fputs(i ? "\n" : "", out);
        print_job(out, json_array_get(jobs, i));
    }
}

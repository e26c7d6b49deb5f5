#include "server/service/series.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/utf8.h"

enum type { COUNTER, GAUGE, HISTOGRAM };

static const struct {
    const char *name;
    enum type type;
    const char *help;
} families[] = {
#define X(id, name, type, help) {"warpq_" name, type, help},
    FAMILY_LIST(X)
#undef X
};

static const double bucket_bounds_s[] = {0.001, 0.005, 0.025, 0.1,  0.5, 2.5,
                                         10,    60,    300,   1800, 7200};

enum { BOUNDS = COUNT_OF(bucket_bounds_s) };
enum { MAX_VALUE_BYTES = 255, MAX_LABELS_BYTES = 5 * (2 * MAX_VALUE_BYTES + 32) };

/* One byte that is not UTF-8 would make Prometheus refuse the whole page. */
static char *append_value(char *text, const char *value)
{
    size_t length = strlen(value);
    if (length > MAX_VALUE_BYTES)
        length = utf8_floor(value, MAX_VALUE_BYTES);
    bool is_utf8 = utf8_is_valid(value, length);
    for (const char *at = value; at < value + length; at++) {
        if (*at == '"' || *at == '\\' || *at == '\n')
            *text++ = '\\';
        *text++ = (char)(*at == '\n' ? 'n' : !is_utf8 && (*at & 0x80) ? '?' : *at);
    }
    return text;
}

static void format_labels(const char *const *labels, char text[MAX_LABELS_BYTES])
{
    for (size_t i = 0; labels && labels[i]; i += 2) {
        text = stpcpy(stpcpy(stpcpy(text, i ? "," : ""), labels[i]), "=\"");
        text = append_value(text, labels[i + 1]);
        *text++ = '"';
    }
    *text = '\0';
}

static int compare_series(const void *a, const void *b)
{
    return strcmp(((const struct series *)a)->labels, ((const struct series *)b)->labels);
}

static struct series *find_text(const struct metrics *metrics, char *labels)
{
    struct series wanted;
    wanted.labels = labels;
    struct series **found = tfind(&wanted, &metrics->tree, compare_series);
    return found ? *found : NULL;
}

struct series *series_find(const struct metrics *metrics, const char *const *labels)
{
    char text[MAX_LABELS_BYTES];
    format_labels(labels, text);
    return find_text(metrics, text);
}

struct series *series_with(struct metrics *metrics, const char *const *labels)
{
    char text[MAX_LABELS_BYTES];
    format_labels(labels, text);
    struct series *series = find_text(metrics, text);
    if (series)
        return series;
    series = NEW(struct series);
    series->labels = text_duplicate(text);
    for (size_t f = 0; f < FAMILY_COUNT; f++)
        series->values[f] = NAN;
    if (!tsearch(series, &metrics->tree, compare_series))
        abort();
    *(metrics->first ? &metrics->last->next : &metrics->first) = series;
    return metrics->last = series;
}

void series_open(struct series *series, enum family family)
{
    if (!isnan(series->values[family]))
        return;
    series->values[family] = 0;
    if (families[family].type == HISTOGRAM)
        series->buckets[family] = alloc_zeroed(BOUNDS + 1, sizeof(double));
}

void series_note(struct series *series, enum family family, double value)
{
    if (!isfinite(value))
        return;
    value = fmax(value, 0);
    series_open(series, family);
    series->values[family] = value + (families[family].type == GAUGE ? 0 : series->values[family]);
    for (size_t i = 0; series->buckets[family] && i <= BOUNDS; i++)
        series->buckets[family][i] += i == BOUNDS || value <= bucket_bounds_s[i];
}

void series_raise(struct series *series, enum family family, double total)
{
    if (isfinite(total))
        series->values[family] = fmax(series->values[family], fmax(total, 0));
}

void series_clear_gauges(struct series *series)
{
    for (size_t f = 0; f < FAMILY_COUNT; f++)
        if (families[f].type == GAUGE)
            series->values[f] = NAN;
}

static void series_free(struct series *series)
{
    for (size_t f = 0; f < FAMILY_COUNT; f++)
        free(series->buckets[f]);
    free(series->labels);
    free(series);
}

void series_remove_all(struct metrics *metrics, bool (*is_unwanted)(const struct series *))
{
    for (struct series **link = &metrics->first; *link;) {
        struct series *series = *link;
        if (is_unwanted(series)) {
            *link = series->next;
            tdelete(series, &metrics->tree, compare_series);
            series_free(series);
        } else {
            metrics->last = series;
            link = &series->next;
        }
    }
}

static void print_series(FILE *out, const struct series *series, size_t family)
{
    const char *name = families[family].name;
    const char *labels = series->labels;
    const double *buckets = series->buckets[family];
    if (!buckets) {
        fprintf(out, *labels ? "%s{%s} %.15g\n" : "%s%s %.15g\n", name, labels,
                series->values[family]);
        return;
    }
    for (size_t i = 0; i < BOUNDS; i++)
        fprintf(out, "%s_bucket{%s,le=\"%g\"} %.0f\n", name, labels, bucket_bounds_s[i],
                buckets[i]);
    fprintf(out, "%s_bucket{%s,le=\"+Inf\"} %.0f\n", name, labels, buckets[BOUNDS]);
    fprintf(out, "%s_sum{%s} %.15g\n", name, labels, series->values[family]);
    fprintf(out, "%s_count{%s} %.0f\n", name, labels, buckets[BOUNDS]);
}

char *series_print_all(const struct metrics *metrics)
{
    static const char *const type_names[] = {"counter", "gauge", "histogram"};
    struct text text;
    FILE *out = text_open(&text);
    for (size_t f = 0; f < FAMILY_COUNT; f++) {
        const char *name = families[f].name;
        fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, families[f].help, name,
                type_names[families[f].type]);
        for (const struct series *series = metrics->first; series; series = series->next)
            if (!isnan(series->values[f]))
                print_series(out, series, f);
    }
    return text_take(&text);
}

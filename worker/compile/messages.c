#include "worker/compile/messages.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/compile/stand_ins.h"
#include "worker/options.h"

/* A copy of the next line, which the caller frees; NULL at the end. */
static char *take_line(const char **log)
{
    if (!**log)
        return NULL;
    size_t length = strcspn(*log, "\n");
    char *line = text_format("%.*s", (int)length, *log);
    *log += length + ((*log)[length] != '\0');
    return line;
}

static bool is_account(const char *line)
{
    return strncmp(line, "ptxas info", 10) == 0 || strstr(line, " bytes stack frame, ");
}

/* Raises the kernel's figure to the number that stands before `words`. */
static void note(json_t *kernel, const char *key, const char *line, const char *words)
{
    const char *at = strstr(line, words);
    while (at && at > line && isdigit((unsigned char)at[-1]))
        at--;
    uint64_t number = at ? min_u64(strtoull(at, NULL, 10), INT32_MAX) : 0;
    json_object_set_new(
        kernel, key,
        json_integer((json_int_t)max_u64(number, (uint64_t)json_integer_at(kernel, key))));
}

static json_t *kernel_quoted_in(const char *quote, json_t *kernels)
{
    size_t length = strcspn(quote, "'");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const char *symbol = json_text_at(json_array_get(kernels, i), "symbol");
        if (strlen(symbol) == length && strncmp(symbol, quote, length) == 0)
            return json_array_get(kernels, i);
    }
    return NULL;
}

/* The functions that a kernel calls follow it, and their spills are its own. */
void messages_read_resources(const char *log, json_t *kernels)
{
    static const char heading[] = "Compiling entry function '";
    json_t *kernel = NULL;
    for (char *line = NULL; (line = take_line(&log)); free(line)) {
        if (!is_account(line))
            continue;
        if (strstr(line, heading))
            kernel = kernel_quoted_in(strstr(line, heading) + strlen(heading), kernels);
        note(kernel, "registers", line, " registers");
        note(kernel, "shared_bytes", line, " bytes smem");
        note(kernel, "local_bytes", line, " bytes stack frame");
        note(kernel, "local_bytes", line, " bytes cumulative stack size");
        note(kernel, "spill_bytes", line, " bytes spill stores");
    }
}

/* Whoever defines M_PI or INT_MAX again cannot know that we did, and the flag is not allowed. */
static bool begins_noise(const char *line)
{
    return (strstr(line, "): warning") && strstr(line, STAND_IN_PRELUDE)) ||
           strstr(line, "-diag-suppress <warning-number>");
}

char *messages_for_user(const char *log)
{
    struct text text;
    FILE *out = text_open(&text);
    bool in_noise = false;
    for (char *line = NULL; (line = take_line(&log)); free(line)) {
        in_noise |= begins_noise(line);
        if (!in_noise && !is_account(line) && ftell(out) <= LOG_MAX_BYTES &&
            (*line || ftell(out) > 0))
            fprintf(out, "%.*s\n", LOG_MAX_BYTES, line);
        in_noise &= *line != '\0'; /* A message ends with an empty line. */
    }
    return text_take(&text);
}

static char *take_error(const char **log)
{
    static const char *const marks[] = {"error:", "error #",
                                        "error   :", "fatal   :", "out of memory"};
    for (char *line = NULL; (line = take_line(log)); free(line))
        for (size_t i = 0; i < COUNT_OF(marks); i++)
            if (*line != ' ' && strstr(line, marks[i]))
                return line;
    return NULL;
}

/* A parameter of an unknown type first makes its function look like a variable of type void.
 * CUDA 12.4 does not name the type. */
char *messages_first_error(const char *log)
{
    char *first = take_error(&log);
    if (!first ||
        !(strstr(first, "incomplete type \"void\"") || strstr(first, "incomplete type is")))
        return first;
    for (char *line = NULL; (line = take_error(&log)); free(line)) {
        if (strstr(line, "is undefined")) {
            free(first);
            return line;
        }
    }
    return first;
}

const char *messages_remedy(const char *error)
{
    static const struct {
        const char *words, *remedy;
    } known[] = {
        {"character \u00a0", "that is a no-break space, as in text copied from a web page"},
        {": No such file or directory", "a header that is not the toolkit's goes in 'headers'"},
        {"uses too much shared data",
         "beyond 48 KiB, declare it extern __shared__ and give its size as 'shared_bytes'"},
        {"requires separate compilation",
         "a kernel cannot launch another here; use 'steps' or 'iterations'"},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (strstr(error, known[i].words))
            return known[i].remedy;
    return NULL;
}

#include "client/terminal.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "proto/base.h"
#include "proto/cells.h"
#include "proto/clock.h"
#include "proto/utf8.h"

enum { BAR_WIDTH = 24, USUAL_COLUMNS = 80, REDRAW_NS = 100000000, LINE_SIZE = 2048 };

#define ERASE_LINE "\r\033[K"

static uint64_t drawn_ns; /* 0 while no line is shown. */

bool terminal_shows_progress(void)
{
    const char *type = getenv("TERM");
    return isatty(STDERR_FILENO) && !(type && strcmp(type, "dumb") == 0);
}

void terminal_clear(void)
{
    if (drawn_ns)
        fputs(ERASE_LINE, stderr);
    drawn_ns = 0;
}

void terminal_note(const char *format, ...)
{
    char line[LINE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    terminal_clear();
    fflush(stdout);
    fprintf(stderr, "warpq: %s\n", text_without_controls(line));
}

static size_t draw_bar(char *line, size_t size, double fraction)
{
    if (isnan(fraction))
        return 0;
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i + 1 <= fraction * BAR_WIDTH ? '#' : '-';
    return (size_t)snprintf(line, size, "[%s] %3.0f%% ", bar, floor(100 * fraction));
}

void terminal_progress(double fraction, const char *format, ...)
{
    uint64_t now_ns = clock_steady_ns();
    if ((drawn_ns && now_ns - drawn_ns < REDRAW_NS) || !terminal_shows_progress())
        return;
    drawn_ns = now_ns;
    char line[LINE_SIZE];
    size_t used = draw_bar(line, sizeof line, fraction);
    va_list args;
    va_start(args, format);
    vsnprintf(line + used, sizeof line - used, format, args);
    va_end(args);

    /* A line that wrapped could not be erased, and Ctrl-C adds its ^C. */
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    size_t room = (window.ws_col > sizeof "^C" ? window.ws_col : USUAL_COLUMNS) - sizeof "^C";
    line[utf8_floor(line, min_u64(strcspn(line, "\n\t"), room))] = '\0';
    fprintf(stderr, ERASE_LINE "%s", text_without_controls(line));
}

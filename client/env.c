/* warpq env: how to reach the daemon, for a shell, a script or a browser. */
#include <stdlib.h>

#include "client/access.h"
#include "client/commands.h"
#include "client/shell.h"
#include "client/terminal.h"
#include "proto/flags.h"
#include "proto/json.h"
#include "proto/state.h"

static void print_export(const char *name, const char *value)
{
    printf("export %s=", name);
    shell_print_quoted(stdout, value);
    putchar('\n');
}

static void print_json(const struct access *access)
{
    json_t *both = json_pack("{s:s, s:s}", "url", access->url, "token", access->token);
    json_dumpf(both, stdout, 0);
    putchar('\n');
    json_decref(both);
}

int command_env(int argc, char **argv)
{
    const char *state = NULL;
    bool as_json = false;
    bool as_link = false;
    const struct flag flags[] = {
        {"state", "DIR", STATE_FLAG_HELP, .text = &state},
        {"json", NULL, "print JSON instead", .on = &as_json},
        {"dashboard", NULL, "print a link that opens the dashboard, signed in", .on = &as_link},
        {0},
    };
    int exit_code = 0;
    if (!flags_parse("usage: eval \"$(warpq env [FLAGS])\"\nSets WARPQ_URL and WARPQ_TOKEN.", flags,
                     argc, argv, &exit_code))
        return exit_code;

    struct access access = {0};
    struct error err;
    enum status status =
        as_link ? access_find(&access, state, &err) : access_from_state(&access, state, &err);
    if (status != WQ_OK) {
        terminal_note("%s", err.message);
        exit_code = EXIT_FAILURE;
    } else if (as_link) {
        printf("%s/%s%s\n", access.url, *access.token ? "#token=" : "", access.token);
    } else if (as_json) {
        print_json(&access);
    } else {
        print_export("WARPQ_URL", access.url);
        print_export("WARPQ_TOKEN", access.token);
    }
    if (fflush(stdout) != 0) {
        terminal_note("cannot write all of the standard output");
        exit_code = EXIT_FAILURE;
    }
    access_release(&access);
    return exit_code;
}

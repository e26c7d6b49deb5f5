/* warpq env: how to reach the daemon, as lines for a shell to evaluate. */
#include <stdlib.h>

#include "client/commands.h"
#include "proto/base.h"
#include "proto/flags.h"
#include "proto/json.h"
#include "proto/state.h"

static void print_export(const char *name, const char *value)
{
    printf("export %s='", name);
    for (; *value; value++) {
        if (*value == '\'')
            fputs("'\\'", stdout);
        putchar(*value);
    }
    puts("'");
}

int command_env(int argc, char **argv)
{
    const char *state = NULL;
    bool as_json = false;
    const struct flag flags[] = {
        {"state", "DIR", STATE_FLAG_HELP, .text = &state},
        {"json", NULL, "print JSON instead", .on = &as_json},
        {0},
    };
    int exit_code = 0;
    if (!flags_parse("usage: eval \"$(warpq env [FLAGS])\"\nSets WARPQ_URL and WARPQ_TOKEN.", flags,
                     argc, argv, &exit_code))
        return exit_code;

    char *folder = state_folder(state);
    char *path = text_format("%s/" STATE_CLIENT_FILE, folder);
    json_error_t problem;
    json_t *access = json_load_file(path, 0, &problem);
    if (!access) {
        fprintf(
            stderr,
            "warpq: cannot read %s (%s); start the daemon with `warpq up`, or pass its --state\n",
            path, problem.text);
        exit_code = EXIT_FAILURE;
    } else if (as_json) {
        json_dumpf(access, stdout, 0);
        putchar('\n');
    } else {
        print_export("WARPQ_URL", json_text_at(access, "url"));
        print_export("WARPQ_TOKEN", json_text_at(access, "token"));
    }
    json_decref(access);
    free(path);
    free(folder);
    return exit_code;
}

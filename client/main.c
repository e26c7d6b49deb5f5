/* warpq: the command that people type. */
#include <stdlib.h>
#include <string.h>

#include "client/commands.h"
#include "proto/base.h"
#include "proto/flags.h"
#include "proto/names.h"

static const struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *help;
} commands[] = {
    {"up", command_up, "run the daemon and a local pool of workers until Ctrl-C"},
    {"env", command_env, "print WARPQ_URL and WARPQ_TOKEN for a shell: eval \"$(warpq env)\""},
};

static void print_usage(FILE *out)
{
    fputs("usage: warpq COMMAND [FLAGS]\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-6s%s\n", commands[i].name, commands[i].help);
    fputs("\n`warpq COMMAND --help` lists a command's flags.\n", out);
}

int main(int argc, char **argv)
{
    if (argc < 2 || strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_usage(argc < 2 ? stderr : stdout);
        return argc < 2 ? EXIT_USAGE : EXIT_SUCCESS;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("warpq " WARPQ_VERSION);
        return EXIT_SUCCESS;
    }
    /* `warpq --state DIR env` reads as naturally as `warpq env --state DIR`. */
    int at = 1;
    while (at + 1 < argc && argv[at][0] == '-')
        at += strcmp(argv[at], "--state") == 0 && at + 2 < argc ? 2 : 1;
    char *verb = argv[at];
    memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof *argv);
    argv[1] = verb;

    const char *names[COUNT_OF(commands) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i].name;
    int index = 0;
    struct error err;
    if (names_pick(names, "command", verb, &index, &err) != WQ_OK) {
        fprintf(stderr, "warpq: %s\n", err.message);
        return EXIT_USAGE;
    }
    return commands[index].run(argc - 1, argv + 1);
}

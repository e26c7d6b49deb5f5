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
    {"run", command_run, "run an op, your own kernel or a job's file; also batches and sweeps"},
    {"ops", command_ops, "list the ops, or say what one takes"},
    {"jobs", command_jobs, "list jobs"},
    {"show", command_show, "print a job's report: its log, kernels and advice"},
    {"wait", command_wait, "wait until jobs have ended"},
    {"cancel", command_cancel, "stop jobs"},
    {"put", command_put, "upload files, to use in many jobs"},
    {"get", command_get, "download an output, an upload or a trace"},
    {"data", command_data, "list uploads"},
    {"delete", command_delete, "remove uploads and ended jobs"},
    {"workers", command_workers, "list the workers and their GPUs"},
    {"token", command_token, "list, create or revoke tokens"},
    {"users", command_users, "list the users and what they have used"},
    {"env", command_env, "print WARPQ_URL and WARPQ_TOKEN for a shell, or a link to the dashboard"},
};

static void print_usage(FILE *out)
{
    fputs("usage: warpq COMMAND [FLAGS]\n\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-10s%s\n", commands[i].name, commands[i].help);
    fputs("\n`warpq COMMAND --help` lists a command's flags. To begin:\n\n"
          "    warpq up &\n    warpq run mandelbrot width=1200 height=900 -o set.png\n",
          out);
}

static bool takes_value(const char *flag)
{
    return strcmp(flag, "--state") == 0 || strcmp(flag, "--retry") == 0;
}

int main(int argc, char **argv)
{
    static char help_flag[] = "--help";
    if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = help_flag;
    }
    if (argc < 2 || names_find((const char *[]){"--help", "-h", "help", NULL}, argv[1]) >= 0) {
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
        at += takes_value(argv[at]) && at + 2 < argc ? 2 : 1;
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

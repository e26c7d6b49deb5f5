/* The verbs of the warpq command. Each gets its own name as argv[0], and returns the exit code. */
#ifndef WARPQ_CLIENT_COMMANDS_H
#define WARPQ_CLIENT_COMMANDS_H

int command_up(int argc, char **argv);
int command_env(int argc, char **argv);

#endif

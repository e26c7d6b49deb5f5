/* The verbs of the warpq command. Each gets its own name as argv[0], and returns the exit code. */
#ifndef WARPQ_CLIENT_COMMANDS_H
#define WARPQ_CLIENT_COMMANDS_H

int command_up(int argc, char **argv);
int command_env(int argc, char **argv);
int command_ops(int argc, char **argv);
int command_run(int argc, char **argv);
int command_jobs(int argc, char **argv);
int command_show(int argc, char **argv);
int command_wait(int argc, char **argv);
int command_cancel(int argc, char **argv);
int command_put(int argc, char **argv);
int command_get(int argc, char **argv);
int command_data(int argc, char **argv);
int command_delete(int argc, char **argv);
int command_workers(int argc, char **argv);
int command_token(int argc, char **argv);
int command_users(int argc, char **argv);

#endif

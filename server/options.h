/* The daemon's command line, which `warpq up` shares. */
#ifndef WARPQ_SERVER_OPTIONS_H
#define WARPQ_SERVER_OPTIONS_H

#include "server/service/settings.h"

/* Sets the defaults, and fills `rows` with flags that change them. Gives their count. */
size_t options_describe(struct settings *settings, struct flag rows[MAX_FLAGS]);

/* As `flags_parse`. */
bool options_parse(int argc, char **argv, struct settings *settings, int *exit_code);

#endif

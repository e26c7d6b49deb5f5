/* The daemon's command line. */
#ifndef WARPQ_SERVER_OPTIONS_H
#define WARPQ_SERVER_OPTIONS_H

#include "server/service/settings.h"

/* As `flags_parse`. */
bool options_parse(int argc, char **argv, struct settings *settings, int *exit_code);

#endif

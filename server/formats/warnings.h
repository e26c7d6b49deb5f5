/* What a reader has to say of a file that it accepts: a JSON list of strings. */
#ifndef WARPQ_SERVER_FORMATS_WARNINGS_H
#define WARPQ_SERVER_FORMATS_WARNINGS_H

#include <jansson.h>

#include "proto/error.h"

/* The text need not be UTF-8. */
void warning_add(json_t *warnings, const char *format, ...) PRINTF_LIKE(2);

/* Adds each of one file's own, after that file's name. */
void warnings_add_of_file(json_t *warnings, const char *name, const json_t *its_warnings);

#endif

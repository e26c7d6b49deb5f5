/* Finds the headers that a kernel's file includes from beside itself. */
#ifndef WARPQ_CLIENT_RUN_INCLUDES_H
#define WARPQ_CLIENT_RUN_INCLUDES_H

#include "proto/json.h"

/* Adds to `headers`, by their paths from the source's folder, those that it lacks. A header that is
 * not in or under that folder is left for the compiler to find or to miss. */
enum status includes_gather(const char *source_path, const char *source, json_t *headers,
                            struct error *err);

#endif

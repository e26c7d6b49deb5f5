/* The private folder of one compilation. The job's files lie in its subfolder, which is the working
 * directory, so that messages name them as the user does. Ours lie one level up. */
#ifndef WARPQ_WORKER_COMPILE_WORKSPACE_H
#define WARPQ_WORKER_COMPILE_WORKSPACE_H

#include <jansson.h>

#include "proto/error.h"

#define WORKSPACE_DEFINES "../defines"

/* `*folder` is for `workspace_remove`, after an error too. */
enum status workspace_make(char **folder, struct error *err);
void workspace_remove(char *folder);

/* Goes there, and writes the request's headers and defines. */
enum status workspace_enter(const char *folder, json_t *request, struct error *err);

enum status workspace_write(const char *path, const char *text, struct error *err);

/* Ends in a NUL, which `*size` leaves out. Empty if there is no such file. The caller frees it. */
char *workspace_read(const char *path, size_t *size);

#endif

/* Fetches an array into a file, which is then whole or as it was before. */
#ifndef WARPQ_CLIENT_DOWNLOAD_H
#define WARPQ_CLIENT_DOWNLOAD_H

#include "client/api.h"

struct download_options {
    const char *format, *top; /* NULL for the usual. */
};

#define DOWNLOAD_FLAGS(options)                                                                    \
    {"format", "npy|json|csv|png", "the file's format [by its name, else npy]",                    \
     .text = &(options)->format},                                                                  \
    {                                                                                              \
        "top", "N", "only a vector's N largest values, as csv or json", .text = &(options)->top    \
    }

/* Whether `path` names the standard output. */
bool download_is_printed(const char *path);

/* `path` ends in a slash where the name is yet to be made. */
enum status download_choose_format(const struct download_options *options, const char *path,
                                   const char **format, struct error *err);

/* Makes the folders on the way to it, and refuses a path that could not be written. */
enum status download_prepare(const char *path, struct error *err);

/* Each takes over `target`. The first adds the options to it. */
enum status download_array(struct api *api, char *target, const struct download_options *options,
                           const char *path, struct error *err);
enum status download_to(struct api *api, char *target, const char *path, struct error *err);

/* Of a job that succeeded. `wanted` may be NULL where it has only one output. */
enum status download_pick_output(const json_t *job, const char *wanted, const char **name,
                                 struct error *err);

#endif

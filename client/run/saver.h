/* Writes trials' outputs to the files that -o describes. */
#ifndef WARPQ_CLIENT_RUN_SAVER_H
#define WARPQ_CLIENT_RUN_SAVER_H

#include "client/download.h"
#include "client/run/trial.h"

struct saver {
    char *pattern;    /* NULL to write nothing. A folder, or a file in which {NAME} is filled in. */
    const char *pick; /* NULL, or the one output that is wanted. */
    struct download_options download;
    bool forgets; /* A job that succeeded is then deleted. */
};

/* Refuses what is bound to fail or to lose a file, before anything runs. It settles the format, so
 * that a dot in a value is not taken for an ending. */
enum status saver_prepare(struct saver *saver, const struct recipe *recipe, struct error *err);

/* For a job that succeeded. It appends the paths to `files`. */
enum status saver_save(const struct saver *saver, struct api *api, struct trial trial,
                       const json_t *job, json_t *files, struct error *err);

#endif

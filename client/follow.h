/* Waits for a job's end, and says meanwhile what holds it up. */
#ifndef WARPQ_CLIENT_FOLLOW_H
#define WARPQ_CLIENT_FOLLOW_H

#include "client/api.h"

struct follow {
    double timeout_s; /* Negative for no end. */
    uint64_t began_ns;
    size_t done, total; /* Of a batch, else zeros. */
    char told[32];      /* The last reason that went into a note. */
};

/* The reply is then the job. WQ_WAIT_ENDED if the time is up first. */
enum status follow_job(struct api *api, struct follow *follow, const char *id, struct error *err);

/* The same for all the jobs that `listing`, a target, matches. The reply has their counts. */
enum status follow_listing(struct api *api, struct follow *follow, const char *listing,
                           struct error *err);

/* Draws a batch's bar. */
void follow_show(const struct follow *follow, const char *what);

bool job_is(const json_t *job, const char *state);

#endif

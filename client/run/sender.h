/* Submits trials. A file that several of them read is uploaded once. */
#ifndef WARPQ_CLIENT_RUN_SENDER_H
#define WARPQ_CLIENT_RUN_SENDER_H

#include "client/api.h"
#include "client/run/trial.h"
#include "proto/id.h"

#define BATCH_LABEL "batch"

struct sender {
    struct api *api;
    char *batch; /* The label that a batch's jobs get, unless they have their own. */
    json_t *texts;
    json_t *uploads; /* Their ids, by path and options. */
    bool is_stuck;   /* One of those was refused, so no trial can go. */
    json_t *streams; /* The paths of the pipes that have gone into a form. */
};

void sender_open(struct sender *sender, struct api *api);

/* If `job` has a batch's label of the user's own, that is the batch's. */
void sender_adopt_label(struct sender *sender, const json_t *job);

/* The job as `sender_submit` would send it, with {"file": PATH} for each file. */
enum status sender_preview(struct sender *sender, struct trial trial, json_t **job,
                           struct error *err);

/* The reply is then the job. */
enum status sender_submit(struct sender *sender, struct trial trial, char id[ID_SIZE],
                          struct error *err);

/* Whether a failure to submit is that trial's alone. */
bool sender_can_go_on(const struct sender *sender, enum status status);

/* Says so if it cannot. Returns whether the daemon answered. */
bool sender_cancel(struct sender *sender, const char *id);

/* Deletes the uploads, or if jobs may yet read them says which they are. */
void sender_close(struct sender *sender, bool may_be_read);

#endif

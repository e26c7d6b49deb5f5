/* Makes a trial's job: its base, with each field put in its place over what was there. */
#ifndef WARPQ_CLIENT_RUN_COMPOSE_H
#define WARPQ_CLIENT_RUN_COMPOSE_H

#include "client/exchange.h"
#include "client/run/trial.h"
#include "proto/form_steps.h"

/* A file that is an input, which the job's JSON names by `input`: {"file": PATH}. */
struct attachment {
    const struct field *field;
    const char *path;
    struct part part;
    const char *options[UPLOAD_OPTION_COUNT]; /* In the order of UPLOAD_OPTIONS, or NULL. */
    json_t *input;
    bool is_graph;
    bool varies; /* From trial to trial. */
};

struct composition {
    json_t *job;
    struct form_steps steps;
    struct attachment *attachments;
    size_t attachment_count;
    char **values; /* Each field's, which ends with NULL. */
};

extern const char *const attachment_options[];

/* `texts` is an object that keeps the files read so far, since a pipe can be read only once. `made`
 * starts zeroed. The caller releases it, after an error too. */
enum status compose(struct trial trial, json_t *texts, struct composition *made, struct error *err);
void composition_release(struct composition *made);

/* Takes the attachment's inputs out of the job, for a form's file to fill them. */
void composition_detach(struct composition *made, const struct attachment *attachment);

/* Sets a label that the job lacks. */
void composition_label(struct composition *made, const char *key, const char *value);

#endif

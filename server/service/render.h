/* Jobs and arrays as the API shows them. */
#ifndef WARPQ_SERVER_SERVICE_RENDER_H
#define WARPQ_SERVER_SERVICE_RENDER_H

#include <stdio.h>

#include "server/service/service.h"
#include "server/store/data_table.h"

/* As much as that role may see. The caller frees the text. */
char *render_job(const struct job_record *record, const struct service *service, enum role role);
void render_job_to(FILE *out, const struct job_record *record, const struct service *service,
                   enum role role);

/* A job's "outputs". */
char *render_outputs(const struct data_rows *outputs);

/* The most that the "values" of such an output can add to that. */
uint64_t render_values_bytes(const struct shape *shape);

char *render_data(const struct data_row *row);
void render_data_to(FILE *out, const struct data_row *row);

char *render_deleted(const char *id);

/* The member "next" of a listing: the cursor after `last_seq`, or null if that is 0. */
void render_cursor_to(FILE *out, int64_t last_seq);

#endif

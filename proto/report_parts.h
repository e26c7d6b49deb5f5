/* The printer of each kind of report, for report.c. */
#ifndef WARPQ_PROTO_REPORT_PARTS_H
#define WARPQ_PROTO_REPORT_PARTS_H

#include <jansson.h>
#include <stdio.h>

void report_job(FILE *out, const json_t *reply);
void report_jobs(FILE *out, const json_t *reply);
void report_workers(FILE *out, const json_t *reply);
void report_data(FILE *out, const json_t *reply);
void report_ops(FILE *out, const json_t *reply);
void report_tokens(FILE *out, const json_t *reply);
void report_users(FILE *out, const json_t *reply);

/* Those of a job or an upload. */
void report_warnings(FILE *out, const json_t *reply);

#endif

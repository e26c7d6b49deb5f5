/* A job as a report for people: its state, its outputs and its table of kernels. */
#ifndef WARPQ_SERVER_FORMATS_REPORT_TEXT_H
#define WARPQ_SERVER_FORMATS_REPORT_TEXT_H

/* `job` is the JSON reply. The caller frees the result. */
char *report_text(const char *job);

#endif

/* A job's timeline in Chrome's trace format, which Perfetto opens.
 *
 * It is stored as a list with an object for each rank: "origin_us", in Unix time, and "spans" in
 * the order of their starts. A span is a list: its stage (see proto/figures.h), its start after the
 * origin and its length in nanoseconds, how many neighbours it stands for, the bytes that it moved,
 * and then perhaps its kernel's name and its step's. This is part of the stored format. */
#ifndef WARPQ_SERVER_FORMATS_TRACE_H
#define WARPQ_SERVER_FORMATS_TRACE_H

/* `workers` is the job's, as JSON. It takes a while, so it runs off the loop. The caller frees the
 * result. */
char *trace_render(const char *stored, const char *job_id, const char *workers);

#endif

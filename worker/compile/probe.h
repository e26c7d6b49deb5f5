/* Asks the compiler which function a kernel's name means, and what its types and the constants'
 * are. The questions are empty kernel templates put after the source; their mangled names are the
 * answers. So typedefs, templates and extern "C" need no parser of ours, under either compiler. */
#ifndef WARPQ_WORKER_COMPILE_PROBE_H
#define WARPQ_WORKER_COMPILE_PROBE_H

#include <jansson.h>

/* What the compiler's messages call the questions. */
#define PROBE_FILE "[kernel and constants]"

/* `kernel` and `constants`, a list of names, may be NULL. The caller frees the text. */
char *probe_append(const char *source, const char *kernel, const json_t *constants);

/* For a program from `ptx_describe`: takes the questions out of its kernels, and gives each kernel
 * and constant its "name". Parameters and constants get a "type" where it is known, and the kernel
 * that was asked after is marked "asked". */
void probe_read_answers(json_t *program, const json_t *constants);

#endif

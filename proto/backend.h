/* Where kernels run. */
#ifndef WARPQ_PROTO_BACKEND_H
#define WARPQ_PROTO_BACKEND_H

/* A job or a flag may ask for BACKEND_AUTO; a running worker is one of the others. */
enum backend { BACKEND_AUTO, BACKEND_CUDA, BACKEND_CPU, BACKEND_COUNT };

extern const char *const backend_names[BACKEND_COUNT + 1];

/* The most ranks that one job may take. */
#define GANG_MAX_MEMBERS 256

#endif

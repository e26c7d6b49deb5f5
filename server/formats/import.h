/* Turns an uploaded file into the stored form. It blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_FORMATS_IMPORT_H
#define WARPQ_SERVER_FORMATS_IMPORT_H

#include <jansson.h>

#include "proto/shape.h"

struct import {
    struct shape shape;
    void *bytes;    /* Of a small array. */
    bool converted; /* A large array lies, synced, in the spare file if so, else in the upload's. */
    json_t *warnings; /* A list of strings. */
};

/* The caller frees what `import` holds and removes the files, after an error too. */
enum status import_file(int fd, uint64_t size, const char *spare_path, struct import *import,
                        struct error *err);

#endif

/* Turns an uploaded file into the stored form. It blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_FORMATS_IMPORT_H
#define WARPQ_SERVER_FORMATS_IMPORT_H

#include <jansson.h>

#include "server/formats/npy_parse.h"
#include "server/formats/reader.h"

struct import {
    struct shape shape;
    void *bytes;    /* Of a small array. */
    bool converted; /* A large array lies, synced, in the spare file if so, else in the upload's. */
    json_t *warnings; /* A list of strings. */
};

/* The caller frees what `import` holds and removes the files, after an error too. */
enum status import_file(int fd, uint64_t size, const struct import_options *options,
                        const char *spare_path, struct import *import, struct error *err);

/* The parts of that, for a file that is only read. The hash is of all before the elements. */
enum status import_examine(int fd, uint64_t size, struct npy_layout *layout, uint64_t *header_hash,
                           struct error *err);
bool import_is_in_order(const struct npy_layout *layout);

/* `import` has its shape. */
enum status import_convert(int fd, const struct npy_layout *layout, const char *spare_path,
                           struct import *import, struct error *err);

#endif

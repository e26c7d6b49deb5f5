/* Turns a user's file into the stored form. It blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_FORMATS_IMPORT_H
#define WARPQ_SERVER_FORMATS_IMPORT_H

#include <jansson.h>

#include "server/formats/reader.h"

struct import {
    struct shape shape;
    void *bytes;    /* Of a small array. */
    bool converted; /* A large array lies, synced, in the spare file if so, else in the upload's. */
    json_t *warnings; /* A list of strings. */

    /* A graph has no shape or bytes, and is always `converted`. */
    bool is_graph;
    struct graph_facts graph;

    /* Of a plain .npy: where its elements begin, and the hash of all before them. */
    uint64_t data_offset, header_hash;
};

/* The caller frees what `import` holds and removes the files, after an error too. */
enum status import_file(int fd, uint64_t size, const struct import_options *options,
                        const char *spare_path, struct import *import, struct error *err);

/* The same for a file that is only read. Unless `converted`, it can be used where it lies, and has
 * no `bytes` however small it is. */
enum status import_read_only(int fd, uint64_t size, const struct import_options *options,
                             const char *spare_path, struct import *import, struct error *err);

#endif

/* Edges that are written out in a job. They become a table with a line for each, so that the one
 * reader of edge lists makes their graph. It blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_FORMATS_JSON_EDGES_H
#define WARPQ_SERVER_FORMATS_JSON_EDGES_H

#include "server/formats/import.h"

/* As `import_file`. An error's pointer is relative to `edges`. */
enum status json_edges_import(const json_t *edges, struct import_options options,
                              const char *spare_path, struct import *import, struct error *err);

#endif

/* Edges that are written out in a job. They become CSV, so that the one reader of edge lists makes
 * their graph. It blocks, so it runs off the loop. */
#ifndef WARPQ_SERVER_FORMATS_JSON_EDGES_H
#define WARPQ_SERVER_FORMATS_JSON_EDGES_H

#include "server/formats/import.h"

/* As `import_file`. An error's pointer is relative to `edges`, and a flaw's line counts them
 * from 1.
 */
enum status json_edges_import(const json_t *edges, struct import_options options,
                              const char *spare_path, struct import *import, struct error *err);

#endif

/* Requires that what was imported is well formed, and that its downloads are. */
#ifndef WARPQ_TESTS_FUZZ_EXPORTS_H
#define WARPQ_TESTS_FUZZ_EXPORTS_H

#include "server/formats/export.h"

void fuzz_check_array(const struct open_array *array);
void fuzz_check_graph(int fd, const struct graph_facts *facts);

#endif

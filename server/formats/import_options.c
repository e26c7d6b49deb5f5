#include "server/formats/import_options.h"

enum status import_check_array(const struct import_options *options, const char *what,
                               struct error *err)
{
    if (options->as == AS_GRAPH)
        return FAIL(err, WQ_INVALID,
                    "the file is %s, and a graph is an edge list or a sparse ('coordinate') Matrix "
                    "Market file",
                    what);
    if (options->has_directed)
        return FAIL(err, WQ_INVALID,
                    "'directed' is for graphs, and this is %s; an edge list needs as=graph", what);
    return WQ_OK;
}

enum status import_check_graph(const struct import_options *options, const char *what,
                               struct error *err)
{
    if (options->as == AS_ARRAY)
        return FAIL(err, WQ_INVALID, "the file is %s, which is a graph and no array", what);
    if (options->has_dtype)
        return FAIL(err, WQ_INVALID, "'dtype' is for arrays, and this is %s, which is a graph",
                    what);
    return WQ_OK;
}

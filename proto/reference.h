/* An input that the planner cannot make from the request alone, and so asks its catalogue for. A
 * reference points into the input that it came from. */
#ifndef WARPQ_PROTO_REFERENCE_H
#define WARPQ_PROTO_REFERENCE_H

#include <jansson.h>

#include "proto/dtype.h"
#include "proto/error.h"

/* How a file is to be read: a query's parameters, the fields FILE.OPTION of a form, or the members
 * beside a "path". */
#define UPLOAD_OPTIONS "as", "dtype", "columns", "directed"
enum { UPLOAD_OPTION_COUNT = sizeof(const char *[]){UPLOAD_OPTIONS} / sizeof(const char *) };

#define REFERENCE_PATH_KEYS "path", UPLOAD_OPTIONS

struct reference {
    enum reference_kind { REFERENCE_DATA, REFERENCE_JOB, REFERENCE_PATH, REFERENCE_EDGES } kind;
    const char *name;    /* The id or the path. */
    const char *output;  /* Of a job; NULL if the request leaves it out. */
    const json_t *edges; /* Written out in the request. The daemon stores them as a graph. */
    bool wants_graph;

    /* How a path or the edges are read. `columns` is NULL, text, a number, or a list of those. */
    bool has_dtype, undirected;
    enum dtype dtype;
    const json_t *columns;
};

/* Of an input that takes an array and has a "path"; and of any input that takes a graph. */
enum status reference_from_path(const json_t *input, struct reference *reference,
                                struct error *err);
enum status reference_from_graph(json_t *input, struct reference *reference, struct error *err);

/* Its name, and how it is read if the request says. Stored jobs hold this. The caller frees it. */
char *reference_key(struct reference reference);

/* Tells it from any reference of any kind that may mean something else. The caller frees it. */
char *reference_text(struct reference reference);

/* `error_under` for the member that holds its name, unless the error has its place already. */
enum status reference_under(enum status status, struct reference reference, struct error *err);

#endif

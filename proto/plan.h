/* A job as a list of steps over arrays, with every shape known. A step reads only arrays that
 * exist before it. The daemon and each worker derive the same plan from the same request. */
#ifndef WARPQ_PROTO_PLAN_H
#define WARPQ_PROTO_PLAN_H

#include "proto/graph.h"
#include "proto/id.h"
#include "proto/names.h"
#include "proto/op.h"

#define PLAN_MAX_STEPS 256

/* For a job's small stored inputs together, and again for its small outputs. Each lot rides in one
 * message, and one over MESSAGE_MAX_BYTES would cost the worker its link. */
#define PLAN_MAX_SMALL_BYTES (96 << 20)

#define OUTPUT_NAME_SIZE 128 /* "step.output" */

enum array_origin {
    ARRAY_VALUES,
    ARRAY_STORED,
    ARRAY_PART,     /* Of a stored graph. */
    ARRAY_FILE,     /* A user's, read where it lies. */
    ARRAY_PROMISED, /* By a job that has not ended. No such plan reaches a worker. */
    ARRAY_COMPUTED
};

struct array_file {
    char *path;           /* With no link in it. */
    uint64_t offset;      /* Of the first element. */
    uint64_t header_hash; /* Of the bytes before that, as they were when the job was planned. */
};

/* A stored graph that steps read. */
struct plan_graph {
    char *reference; /* What the request named it by. */
    char id[ID_SIZE];
    struct graph_facts facts;
    json_t *indices; /* By label, of the vertices that the request names. */
    struct plan_graph *next;
};

struct plan_array {
    struct shape shape;
    enum array_origin origin;
    char *reference;  /* What the request named it by, if it lies outside the request. */
    char id[ID_SIZE]; /* Of a stored array or graph, or of the job that promises it. */
    void *bytes;      /* Of values, and of a stored array that is small. */
    struct array_file file;

    /* That it is a part of; or if it is computed, whose vertices label it. Else NULL. */
    const struct plan_graph *graph;
    enum graph_part part;
};

/* Under its `id`, which must therefore outlast the job. */
static inline bool plan_array_is_stored(const struct plan_array *array)
{
    return array->origin == ARRAY_STORED || array->origin == ARRAY_PART;
}

struct plan_step {
    const struct op *op;
    char name[NAME_SIZE]; /* Empty in a job without `steps`. */
    bool implied;         /* A fill, a cast or a sum on behalf of the step `name`. */
    void *params;
    struct op_layout layout;
    struct plan_graph *graph;     /* If the op takes one. */
    size_t inputs[OP_MAX_INPUTS]; /* Indices of arrays. */
    size_t output;                /* The first; any others follow it. */
};

/* An array to store, and the name that it gets. */
struct plan_output {
    char name[OUTPUT_NAME_SIZE];
    size_t array;
};

struct plan {
    struct plan_array *arrays;
    struct plan_step *steps;
    struct plan_output *outputs;
    size_t array_count, step_count, output_count;
    struct plan_graph *graphs; /* A list, so that none moves. */
    json_t *request;           /* Names and parameters point into it. */
    int members;               /* The job's GPUs. */

    /* Whether that is so of any step. */
    bool user_code, compile_only, benchmark;
};

/* The bytes that kernels must read and write, and their arithmetic. */
struct cost {
    double bytes;
    double flops;
};

/* A guess at a plan's time on one GPU, good enough to keep a line of jobs short. It is never
 * reported. */
struct weight {
    double launches_s, kernels_s, files_s;
    double user_s; /* A user's kernel may take any time, so this is long. */
};

struct weight plan_weigh(const struct plan *plan);

/* An input's share of `files_s`. */
double plan_weigh_reading(const struct plan_array *array);

/* What the daemon and the workers call a stored array or a file by, when they speak of caches. */
uint64_t plan_array_name(const struct plan_array *array);
uint64_t plan_part_name(const char *graph_id, enum graph_part part);

/* An array that has a step's units, unless the step is SPLIT_NONE. */
size_t plan_step_leader(const struct plan_step *step);

/* The units of a step that fall to one member of a gang. */
struct range plan_step_units(const struct plan *plan, const struct plan_step *step, int member,
                             int members);

/* The size of one unit of an array that the step splits. */
uint64_t plan_unit_bytes(const struct plan_step *step, const struct shape *shape);

/* Whether each member needs all of an input, or ends with all of an output. */
bool plan_input_is_whole(const struct plan_step *step, size_t input);
bool plan_output_is_whole(const struct plan_step *step, size_t output);

/* Whether the input must be there before the step begins, and does not run through it. */
bool plan_input_is_awaited(const struct plan_step *step, size_t input);

struct cost plan_step_cost(const struct plan *plan, const struct plan_step *step, uint64_t units);

/* Takes a plan that is only half built. */
void plan_release(struct plan *plan);

#endif

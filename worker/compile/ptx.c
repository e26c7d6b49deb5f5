#include "worker/compile/ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"
#include "worker/compile/ptx_scanner.h"

/* What some code does, as far as its instructions tell. */
struct traits {
    uint64_t load_bytes, store_bytes;
    unsigned uses; /* Bits of `enum kernel_use`. */
    bool calls;
};

static uint64_t take_number(struct scanner *scanner)
{
    uint64_t number = strtoull(scanner->token, NULL, 0);
    scanner_advance(scanner);
    return min_u64(number, UINT32_MAX);
}

static json_t *take_word(struct scanner *scanner)
{
    json_t *word = json_stringn(scanner->token, scanner->length);
    scanner_advance(scanner);
    return word ? word : json_string("");
}

/* Of ".f32", ".b128" or ".f16x2"; 0 for a token that is no type. */
static uint64_t type_bytes(const struct scanner *scanner)
{
    if (scanner->length < 3 || !strchr("busf", scanner->token[1]) ||
        !isdigit((unsigned char)scanner->token[2]))
        return 0;
    return strtoull(scanner->token + 2, NULL, 10) / 8 *
           (scanner->token[scanner->length - 2] == 'x' ? 2 : 1);
}

static uint64_t vector_lanes(const struct scanner *scanner)
{
    return scanner->length == 3 && scanner_begins(scanner, ".v") &&
                   isdigit((unsigned char)scanner->token[2])
               ? (uint64_t)(scanner->token[2] - '0')
               : 1;
}

/* From the state space to the end of the extents: ".param .align 8 .b8 name[24]". */
static json_t *take_declaration(struct scanner *scanner)
{
    uint64_t bytes = 1;
    char kind[] = "b";
    while (*scanner->token == '.') {
        bool aligns = scanner_is(scanner, ".align");
        if (type_bytes(scanner))
            kind[0] = scanner->token[1];
        bytes *= max_u64(type_bytes(scanner), vector_lanes(scanner));
        scanner_advance(scanner);
        if (aligns)
            scanner_advance(scanner);
    }
    json_t *symbol = take_word(scanner);
    for (; scanner_is(scanner, "["); scanner_advance(scanner)) {
        scanner_advance(scanner);
        bytes *= scanner_is(scanner, "]") ? 0 : take_number(scanner);
        kind[0] = 'a';
    }
    return json_pack("{s:o, s:I, s:s}", "symbol", symbol, "bytes", (json_int_t)bytes, "kind", kind);
}

/* An access that names no state space is generic, and may well be global. */
static uint64_t take_access(struct scanner *scanner)
{
    uint64_t bytes = 1;
    for (scanner_advance(scanner); *scanner->token == '.'; scanner_advance(scanner)) {
        bytes *= max_u64(type_bytes(scanner), vector_lanes(scanner));
        if (scanner_begins(scanner, ".param") || scanner_begins(scanner, ".shared") ||
            scanner_is(scanner, ".local") || scanner_is(scanner, ".const"))
            bytes = 0;
    }
    return bytes;
}

/* A grid's barrier lies at the address in two registers that only a cooperative launch sets. */
static void note_word(const struct scanner *scanner, const json_t *dynamic_arrays,
                      const char *function, struct traits *traits)
{
    if (scanner_is(scanner, "%envreg1"))
        traits->uses |= USES_GRID_SYNC;
    if (scanner_is(scanner, "trap"))
        traits->uses |= USES_TRAP;
    for (size_t i = 0; i < json_array_size(dynamic_arrays); i++)
        if (scanner_is(scanner, json_string_value(json_array_get(dynamic_arrays, i))))
            traits->uses |= USES_DYNAMIC_SHARED;
    if (function && scanner_is(scanner, function))
        traits->uses |= USES_RECURSION;
    traits->calls |= scanner_is(scanner, "call");
    /* Asynchronous copies and matrix fragments move up to 16 bytes a thread. */
    if (scanner_is(scanner, "cp") || scanner_is(scanner, "wmma")) {
        traits->load_bytes = max_u64(traits->load_bytes, 16);
        traits->store_bytes = max_u64(traits->store_bytes, 16);
    }
}

/* `function` is its name, if it may call itself. */
static void take_body(struct scanner *scanner, const json_t *dynamic_arrays, const char *function,
                      struct traits *traits)
{
    int depth = 0;
    do {
        depth += scanner_is(scanner, "{") - scanner_is(scanner, "}");
        if (scanner_is(scanner, "ld") || scanner_is(scanner, "st")) {
            uint64_t *width =
                scanner_is(scanner, "ld") ? &traits->load_bytes : &traits->store_bytes;
            *width = max_u64(*width, take_access(scanner));
            continue;
        }
        note_word(scanner, dynamic_arrays, function, traits);
        scanner_advance(scanner);
    } while (depth > 0 && scanner->length > 0);
}

/* From a directive to the end of its one to three numbers. */
static json_t *take_extents(struct scanner *scanner)
{
    json_int_t extents[3] = {1, 1, 1};
    for (int d = 0; d < 3 && (d == 0 || scanner_is(scanner, ",")); d++) {
        scanner_advance(scanner);
        extents[d] = (json_int_t)max_u64(1, min_u64(take_number(scanner), 1 << 10));
    }
    return json_pack("[III]", extents[0], extents[1], extents[2]);
}

static void take_directive(struct scanner *scanner, json_t *kernel)
{
    if (scanner_is(scanner, ".param")) {
        json_t *param = take_declaration(scanner);
        json_object_del(param, "symbol");
        json_array_append_new(json_member(kernel, "params"), param);
    } else if (scanner_is(scanner, ".maxntid")) {
        json_object_set_new(kernel, "max_block", take_extents(scanner));
    } else if (scanner_is(scanner, ".reqntid")) {
        json_object_set_new(kernel, "required_block", take_extents(scanner));
    } else if (scanner_is(scanner, ".reqnctapercluster")) {
        json_object_set_new(kernel, "cluster", take_extents(scanner));
    } else {
        if (scanner_is(scanner, ".explicitcluster"))
            json_object_set_new(kernel, "needs_cluster", json_true());
        if (scanner_is(scanner, ".blocksareclusters"))
            json_object_set_new(kernel, "grid_counts_clusters", json_true());
        if (scanner_is(scanner, ".pragma"))
            while (scanner->length > 0 && !scanner_is(scanner, ";"))
                scanner_advance(scanner);
        scanner_advance(scanner);
    }
}

/* From ".entry" or ".func" to the body, or to the end of a mere declaration. */
static json_t *take_heading(struct scanner *scanner)
{
    scanner_advance(scanner);
    if (scanner_is(scanner, "(")) { /* What a function returns. */
        while (scanner->length > 0 && !scanner_is(scanner, ")"))
            scanner_advance(scanner);
        scanner_advance(scanner);
    }
    json_t *heading = json_pack("{s:o, s:[]}", "symbol", take_word(scanner), "params");
    while (scanner->length > 0 && !scanner_is(scanner, "{") && !scanner_is(scanner, ";"))
        take_directive(scanner, heading);
    return heading;
}

struct module {
    json_t *kernels, *dynamic_arrays;
    struct traits *own; /* Of each kernel. */
    size_t kernel_count;
    struct traits functions; /* Of them all. */
    bool uses_heap, prints;
};

static void take_function(struct scanner *scanner, struct module *module)
{
    json_t *heading = take_heading(scanner);
    const char *symbol = json_text_at(heading, "symbol");
    module->uses_heap |= strcmp(symbol, "malloc") == 0;
    module->prints |= strcmp(symbol, "vprintf") == 0 || strcmp(symbol, "__assertfail") == 0;
    if (scanner_is(scanner, "{"))
        take_body(scanner, module->dynamic_arrays, symbol, &module->functions);
    json_decref(heading);
}

static void take_entry(struct scanner *scanner, struct module *module)
{
    json_t *kernel = take_heading(scanner);
    if (scanner_is(scanner, "{")) {
        struct traits own = {0};
        take_body(scanner, module->dynamic_arrays, NULL, &own);
        *APPEND(module->own, module->kernel_count) = own;
        json_array_append(module->kernels, kernel);
    }
    json_decref(kernel);
}

/* A kernel that calls any function is credited with them all. */
static void give_traits(json_t *kernel, struct traits own, struct traits functions)
{
    struct traits called = own.calls ? functions : (struct traits){0};
    json_object_update_new(
        kernel, json_pack("{s:I, s:I, s:i}", "load_bytes",
                          (json_int_t)max_u64(own.load_bytes, called.load_bytes), "store_bytes",
                          (json_int_t)max_u64(own.store_bytes, called.store_bytes), "uses",
                          (int)(own.uses | called.uses)));
}

/* A dynamic array has no extent. */
static void take_shared(struct scanner *scanner, struct module *module)
{
    json_t *variable = take_declaration(scanner);
    if (json_integer_at(variable, "bytes") == 0)
        json_array_append(module->dynamic_arrays, json_member(variable, "symbol"));
    json_decref(variable);
}

/* Any variable but the strings of printf and assert. */
static bool take_global_is_state(struct scanner *scanner)
{
    json_t *variable = take_declaration(scanner);
    const char *symbol = json_text_at(variable, "symbol");
    bool state = strncmp(symbol, "$str", 4) != 0 && strncmp(symbol, "__unnamed", 9) != 0;
    json_decref(variable);
    return state;
}

json_t *ptx_describe(const char *ptx)
{
    struct module module = {.kernels = json_array(), .dynamic_arrays = json_array()};
    json_t *constants = json_array();
    struct scanner scanner = {.token = ptx};
    bool has_state = false;
    for (scanner_advance(&scanner); scanner.length > 0;) {
        if (scanner_is(&scanner, ".entry"))
            take_entry(&scanner, &module);
        else if (scanner_is(&scanner, ".func"))
            take_function(&scanner, &module);
        else if (scanner_is(&scanner, ".const"))
            json_array_append_new(constants, take_declaration(&scanner));
        else if (scanner_is(&scanner, ".shared"))
            take_shared(&scanner, &module);
        else if (scanner_is(&scanner, ".global"))
            has_state |= take_global_is_state(&scanner);
        else if (scanner_is(&scanner, "{"))
            take_body(&scanner, module.dynamic_arrays, NULL, &module.functions);
        else
            scanner_advance(&scanner);
    }
    for (size_t i = 0; i < module.kernel_count; i++)
        give_traits(json_array_get(module.kernels, i), module.own[i], module.functions);
    free(module.own);
    json_decref(module.dynamic_arrays);
    return json_pack("{s:o, s:o, s:b, s:b, s:b}", "kernels", module.kernels, "constants", constants,
                     "has_state", has_state, "uses_heap", module.uses_heap, "prints",
                     module.prints);
}

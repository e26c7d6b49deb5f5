#include "worker/compile/ptx.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

/* A token is a word, a word after a dot, a string or one other character. It is empty at the end.
 */
struct scanner {
    const char *token;
    size_t length;
    bool uses_heap;
};

struct widths {
    uint64_t load, store;
};

static bool is(const struct scanner *scanner, const char *text)
{
    return strlen(text) == scanner->length && memcmp(scanner->token, text, scanner->length) == 0;
}

static bool begins(const struct scanner *scanner, const char *text)
{
    return strncmp(scanner->token, text, strlen(text)) == 0;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        const char *end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (end)
            at = end + 2;
        else if (at[0] == '/' && at[1] == '/')
            at = strchrnul(at, '\n');
        else
            return at;
    }
}

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_$%", c));
}

static void advance(struct scanner *scanner)
{
    const char *at = scanner->token = skip_blanks(scanner->token + scanner->length);
    if (*at == '"') {
        at = strchrnul(at + 1, '"');
        at += *at != '\0';
    } else if (*at == '.' || is_word_part(*at)) {
        while (is_word_part(*++at) || (*at == ':' && *scanner->token == '.')) {
        }
    } else {
        at += *at != '\0';
    }
    scanner->length = (size_t)(at - scanner->token);
    scanner->uses_heap |= is(scanner, "malloc");
}

static uint64_t take_number(struct scanner *scanner)
{
    uint64_t number = strtoull(scanner->token, NULL, 0);
    advance(scanner);
    return min_u64(number, UINT32_MAX);
}

static json_t *take_word(struct scanner *scanner)
{
    json_t *word = json_stringn(scanner->token, scanner->length);
    advance(scanner);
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
    return scanner->length == 3 && begins(scanner, ".v") &&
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
        bool aligns = is(scanner, ".align");
        if (type_bytes(scanner))
            kind[0] = scanner->token[1];
        bytes *= max_u64(type_bytes(scanner), vector_lanes(scanner));
        advance(scanner);
        if (aligns)
            advance(scanner);
    }
    json_t *symbol = take_word(scanner);
    for (; is(scanner, "["); advance(scanner)) {
        advance(scanner);
        bytes *= is(scanner, "]") ? 0 : take_number(scanner);
        kind[0] = 'a';
    }
    return json_pack("{s:o, s:I, s:s}", "symbol", symbol, "bytes", (json_int_t)bytes, "kind", kind);
}

/* An access that names no state space is generic, and may well be global. */
static uint64_t take_access(struct scanner *scanner)
{
    uint64_t bytes = 1;
    for (advance(scanner); *scanner->token == '.'; advance(scanner)) {
        bytes *= max_u64(type_bytes(scanner), vector_lanes(scanner));
        if (begins(scanner, ".param") || begins(scanner, ".shared") || is(scanner, ".local") ||
            is(scanner, ".const"))
            bytes = 0;
    }
    return bytes;
}

static void take_body(struct scanner *scanner, struct widths *widths)
{
    int depth = 0;
    do {
        depth += is(scanner, "{") - is(scanner, "}");
        if (is(scanner, "ld") || is(scanner, "st")) {
            uint64_t *width = is(scanner, "ld") ? &widths->load : &widths->store;
            *width = max_u64(*width, take_access(scanner));
            continue;
        }
        /* Asynchronous copies and matrix fragments move up to 16 bytes a thread. */
        if (is(scanner, "cp") || is(scanner, "wmma"))
            *widths = (struct widths){max_u64(widths->load, 16), max_u64(widths->store, 16)};
        advance(scanner);
    } while (depth > 0 && scanner->length > 0);
}

static void take_block_limit(struct scanner *scanner, json_t *kernel)
{
    bool exact = is(scanner, ".reqntid");
    json_int_t extents[3] = {1, 1, 1};
    for (int d = 0; d < 3 && (d == 0 || is(scanner, ",")); d++) {
        advance(scanner);
        extents[d] = (json_int_t)min_u64(take_number(scanner), 1 << 10);
    }
    if (exact)
        json_object_set_new(kernel, "required_block",
                            json_pack("[III]", extents[0], extents[1], extents[2]));
    else
        json_object_set_new(kernel, "max_threads",
                            json_integer(extents[0] * extents[1] * extents[2]));
}

/* `widths` starts as those of the functions that it may call. NULL for a mere declaration. */
static json_t *take_entry(struct scanner *scanner, struct widths widths)
{
    advance(scanner);
    json_t *params = json_array();
    json_t *kernel = json_pack("{s:o, s:o}", "symbol", take_word(scanner), "params", params);
    while (scanner->length > 0 && !is(scanner, "{") && !is(scanner, ";")) {
        if (is(scanner, ".param")) {
            json_t *param = take_declaration(scanner);
            json_object_del(param, "symbol");
            json_array_append_new(params, param);
        } else if (is(scanner, ".maxntid") || is(scanner, ".reqntid")) {
            take_block_limit(scanner, kernel);
        } else if (is(scanner, ".pragma")) {
            while (scanner->length > 0 && !is(scanner, ";"))
                advance(scanner);
            advance(scanner);
        } else {
            advance(scanner);
        }
    }
    if (!is(scanner, "{")) {
        json_decref(kernel);
        return NULL;
    }
    take_body(scanner, &widths);
    json_object_set_new(kernel, "load_bytes", json_integer((json_int_t)widths.load));
    json_object_set_new(kernel, "store_bytes", json_integer((json_int_t)widths.store));
    return kernel;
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
    json_t *kernels = json_array();
    json_t *constants = json_array();
    struct scanner scanner = {.token = ptx};
    struct widths of_functions = {0};
    bool has_state = false;
    for (advance(&scanner); scanner.length > 0;) {
        if (is(&scanner, ".entry"))
            json_array_append_new(kernels, take_entry(&scanner, of_functions));
        else if (is(&scanner, ".const"))
            json_array_append_new(constants, take_declaration(&scanner));
        else if (is(&scanner, ".global"))
            has_state |= take_global_is_state(&scanner);
        else if (is(&scanner, "{"))
            take_body(&scanner, &of_functions);
        else
            advance(&scanner);
    }
    return json_pack("{s:o, s:o, s:b, s:b}", "kernels", kernels, "constants", constants,
                     "has_state", has_state, "uses_heap", scanner.uses_heap);
}

#include "server/formats/npy_parse.h"

#include <ctype.h>
#include <string.h>

#include "proto/base.h"
#include "proto/npy.h"

/* The header is a Python dict literal. */
struct scanner {
    const char *start, *at, *end;
};

static bool accept(struct scanner *scanner, const char *token)
{
    while (scanner->at < scanner->end && isspace((unsigned char)*scanner->at))
        scanner->at++;
    size_t length = strlen(token);
    if ((size_t)(scanner->end - scanner->at) < length || memcmp(scanner->at, token, length) != 0)
        return false;
    scanner->at += length;
    return true;
}

static enum status damaged(const struct scanner *scanner, const char *expected, struct error *err)
{
    return FAIL(err, WQ_INVALID, "the .npy header is damaged: expected %s at byte %td", expected,
                scanner->at - scanner->start);
}

static enum status expect(struct scanner *scanner, const char *token, struct error *err)
{
    return accept(scanner, token) ? WQ_OK : damaged(scanner, token, err);
}

static enum status scan_string(struct scanner *scanner, char *text, size_t size, struct error *err)
{
    accept(scanner, "u"); /* Python 2 */
    if (!accept(scanner, "'") && !accept(scanner, "\""))
        return damaged(scanner, "a string", err);
    const char *close = memchr(scanner->at, scanner->at[-1], (size_t)(scanner->end - scanner->at));
    if (!close || (size_t)(close - scanner->at) >= size)
        return damaged(scanner, "a short string", err);
    memcpy(text, scanner->at, (size_t)(close - scanner->at));
    text[close - scanner->at] = '\0';
    scanner->at = close + 1;
    return WQ_OK;
}

static enum status refuse_descr(const char *descr, const char *code, struct error *err)
{
    static const struct {
        const char *kinds, *what, *remedy;
    } refused[] = {
        {"O", "pickled Python objects", "save a numeric array"},
        {"c", "complex numbers",
         "save the real and imaginary parts, for example with x.view(x.real.dtype)"},
        {"USa", "text", "save a numeric array"},
        {"Mm", "dates or durations", "save x.astype('int64')"},
        {"V", "raw bytes, which is also how bfloat16 is saved", "save x.astype('float32')"},
        {"f", "extended-precision floats", "save x.astype('float64')"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        if (*code && strchr(refused[i].kinds, *code))
            return FAIL(err, WQ_INVALID, "the .npy file holds %s (dtype '%s'); %s", refused[i].what,
                        descr, refused[i].remedy);
    return FAIL(err, WQ_INVALID, "the .npy file has the unknown dtype '%s'", descr);
}

static enum status scan_descr(struct scanner *scanner, struct npy_layout *layout, struct error *err)
{
    if (accept(scanner, "[") || accept(scanner, "("))
        return FAIL(
            err, WQ_INVALID,
            "the .npy file holds a structured array; save one field, as in np.save(f, x['name'])");
    char descr[32] = "";
    TRY(scan_string(scanner, descr, sizeof descr, err));
    const char *code = descr + (*descr && strchr("<>=|", *descr));
    layout->big_endian = *descr == '>';
    for (enum dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (dtype != DTYPE_BFLOAT16 && strcmp(code, dtype_infos[dtype].descr + 1) == 0) {
            layout->shape.dtype = dtype;
            return WQ_OK;
        }
    }
    return refuse_descr(descr, code, err);
}

static enum status scan_order(struct scanner *scanner, struct npy_layout *layout, struct error *err)
{
    layout->fortran_order = accept(scanner, "True");
    return layout->fortran_order || accept(scanner, "False")
               ? WQ_OK
               : damaged(scanner, "True or False", err);
}

static enum status scan_extent(struct scanner *scanner, uint64_t *extent, struct error *err)
{
    const char *first = scanner->at;
    for (*extent = 0; scanner->at < scanner->end && isdigit((unsigned char)*scanner->at);
         scanner->at++)
        if (__builtin_mul_overflow(*extent, 10, extent) ||
            __builtin_add_overflow(*extent, *scanner->at - '0', extent))
            return damaged(scanner, "an extent below 2^64", err);
    if (scanner->at == first)
        return damaged(scanner, "an extent", err);
    accept(scanner, "L"); /* Python 2 */
    return WQ_OK;
}

static enum status scan_shape(struct scanner *scanner, struct npy_layout *layout, struct error *err)
{
    struct shape *shape = &layout->shape;
    shape->ndim = 0;
    TRY(expect(scanner, "(", err));
    while (!accept(scanner, ")")) {
        if (shape->ndim == SHAPE_MAX_DIMS)
            return FAIL(err, WQ_INVALID, "the array has more than %d dimensions", SHAPE_MAX_DIMS);
        TRY(scan_extent(scanner, &shape->dims[shape->ndim++], err));
        if (!accept(scanner, ","))
            return expect(scanner, ")", err);
    }
    return WQ_OK;
}

static enum status scan_dict(struct scanner *scanner, struct npy_layout *layout, struct error *err)
{
    static const struct {
        const char *key;
        enum status (*scan)(struct scanner *, struct npy_layout *, struct error *);
    } entries[] = {{"descr", scan_descr}, {"fortran_order", scan_order}, {"shape", scan_shape}};
    bool seen[COUNT_OF(entries)] = {false};
    TRY(expect(scanner, "{", err));
    for (size_t read = 0; read < COUNT_OF(entries); read++) {
        char key[32] = "";
        TRY(scan_string(scanner, key, sizeof key, err));
        size_t i = 0;
        while (i < COUNT_OF(entries) && strcmp(entries[i].key, key) != 0)
            i++;
        if (i == COUNT_OF(entries) || seen[i])
            return damaged(scanner, "descr, fortran_order and shape, once each,", err);
        seen[i] = true;
        TRY(expect(scanner, ":", err));
        TRY(entries[i].scan(scanner, layout, err));
        accept(scanner, ",");
    }
    return expect(scanner, "}", err);
}

enum status npy_parse(const char *start, size_t size, struct npy_layout *layout, struct error *err)
{
    enum { LENGTH_AT = NPY_MAGIC_BYTES + 2, SHORTEST = LENGTH_AT + 4 };
    if (size == 0 || memcmp(start, NPY_MAGIC, min_u64(size, NPY_MAGIC_BYTES)) != 0)
        return FAIL(err, WQ_INVALID,
                    "the .npy header is damaged: it does not begin with \\x93NUMPY");
    if (size < SHORTEST)
        return FAIL(err, WQ_INVALID, "the .npy file is cut off inside its header, after %zu bytes",
                    size);
    int version = (unsigned char)start[NPY_MAGIC_BYTES];
    if (version < 1 || version > 3)
        return FAIL(err, WQ_INVALID, "the .npy file has format version %d; warpq reads 1 to 3",
                    version);

    uint32_t length = 0;
    size_t length_bytes = version == 1 ? 2 : 4;
    memcpy(&length, start + LENGTH_AT, length_bytes);
    *layout = (struct npy_layout){.data_offset = LENGTH_AT + length_bytes + length};
    if (layout->data_offset > size && size < NPY_MAX_HEADER_BYTES)
        return FAIL(err, WQ_INVALID, "the .npy file is cut off inside its header, after %zu bytes",
                    size);

    /* A longer header can only be padding or a structured type, and the start shows which. */
    struct scanner scanner = {start, start + LENGTH_AT + length_bytes,
                              start + min_u64(layout->data_offset, size)};
    TRY(scan_dict(&scanner, layout, err));
    return shape_check(&layout->shape, err);
}

#include "proto/npy.h"

#include <string.h>

#include "proto/base.h"

enum { PREFIX_BYTES = 10, ALIGNMENT = 64 };

struct npy_header npy_header_for(const struct shape *shape)
{
    struct npy_header header = {.bytes = NPY_MAGIC "\x01"};
    struct shape_text dims = shape_format(shape);
    size_t used = PREFIX_BYTES;
    used += (size_t)snprintf(header.bytes + used, sizeof header.bytes - used,
                             "{'descr': '%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                             dtype_infos[shape->dtype].descr, (int)strlen(dims.text) - 2,
                             dims.text + 1, shape->ndim == 1 ? "," : "");
    header.size = divide_up(used + 1, ALIGNMENT) * ALIGNMENT;
    memset(header.bytes + used, ' ', header.size - used - 1);
    header.bytes[header.size - 1] = '\n';
    uint16_t length = (uint16_t)(header.size - PREFIX_BYTES);
    memcpy(header.bytes + PREFIX_BYTES - sizeof length, &length, sizeof length);
    return header;
}

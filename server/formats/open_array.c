#include "server/formats/open_array.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/file.h"
#include "proto/npy.h"

void open_array_release(struct open_array *array)
{
    free(array->bytes);
    open_graph_free(array->graph);
    if (array->fd >= 0)
        close(array->fd);
    *array = (struct open_array){.fd = -1};
}

enum status open_array_read(const struct open_array *array, struct range elements, void *to,
                            struct error *err)
{
    size_t size = dtype_size(array->shape.dtype);
    if (!array->bytes)
        return file_read_at(array->fd, to, elements.count * size,
                            npy_header_for(&array->shape).size + elements.first * size, err);
    memcpy(to, (const char *)array->bytes + elements.first * size, elements.count * size);
    return WQ_OK;
}

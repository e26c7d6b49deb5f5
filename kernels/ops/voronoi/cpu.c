/* Halves the picture again and again, culling the sites, until a part is cheap to paint. */
#include <stdlib.h>

#include "kernels/ops/voronoi/voronoi.h"
#include "proto/base.h"

enum {
    FEW_SITES = 3,   /* A tile with no more than this is painted, */
    FEW_PIXELS = 16, /* and so is one this small. */
    TASK_PIXELS = 16384
};

struct box {
    int left, top, width, height;
};

/* -1 if none is at a finite distance. */
static int32_t nearest_to(const struct site *sites, struct site_list list, struct site point)
{
    int32_t nearest = -1;
    double least = INFINITY;
    for (int i = 0; i < list.count; i++) {
        int32_t index = list.indices ? list.indices[i] : i;
        double distance = distance_squared(sites[index], point);
        if (distance < least) {
            least = distance;
            nearest = index;
        }
    }
    return nearest;
}

static struct site_list cull(const struct site *sites, struct site_list list, struct box box,
                             int32_t *kept)
{
    struct tile tile = tile_at(box.left, box.top, box.width, box.height);
    int32_t favourite = nearest_to(sites, list, tile.middle);
    int count = 0;
    for (int i = 0; i < list.count && favourite >= 0; i++) {
        int32_t index = list.indices ? list.indices[i] : i;
        if (may_be_nearest(tile, sites[favourite], sites[index], index == favourite))
            kept[count++] = index;
    }
    return (struct site_list){kept, count};
}

static void paint(const struct op_call *call, struct site_list list, struct box box)
{
    int64_t width = ((const struct voronoi_params *)call->params)->width;
    for (int row = box.top; row < box.top + box.height; row++) {
        int32_t *nearest = (int32_t *)call->output + (row - (int64_t)call->first) * width;
        for (int column = box.left; column < box.left + box.width; column++)
            nearest[column] = nearest_to(call->inputs[0], list, (struct site){column, row});
    }
}

static void divide(const struct op_call *call, struct site_list list, struct box box)
{
    int32_t *kept = alloc_zeroed((size_t)list.count, sizeof *kept);
    list = cull(call->inputs[0], list, box, kept);
    int64_t pixels = (int64_t)box.width * box.height;
    if (list.count <= FEW_SITES || pixels <= FEW_PIXELS) {
        paint(call, list, box);
        free(kept);
        return;
    }
    struct box rest = box;
    if (box.width > box.height) {
        rest.left += box.width /= 2;
        rest.width -= box.width;
    } else {
        rest.top += box.height /= 2;
        rest.height -= box.height;
    }
#pragma omp task if (pixels >= TASK_PIXELS)
    divide(call, list, box);
    divide(call, list, rest);
#pragma omp taskwait
    free(kept);
}

static enum status run(const struct op_call *call, struct error *err)
{
    (void)err;
    const struct voronoi_params *params = call->params;
#pragma omp parallel if (call->count * (uint64_t)params->width >= TASK_PIXELS)
#pragma omp single
    divide(call, (struct site_list){NULL, params->sites},
           (struct box){0, (int)call->first, (int)params->width, (int)call->count});
    return WQ_OK;
}

const struct op_kernels voronoi_cpu = {.run = run};

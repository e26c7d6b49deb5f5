#include "worker/guest/modules.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base.h"
#include "proto/json.h"

static struct kept {
    CUmodule module; /* NULL if the place is free. */
    char *code;
    size_t bytes;
} kept[8];
static size_t turn;

static struct kept *make_place(void)
{
    for (struct kept *place = kept; place < kept + COUNT_OF(kept); place++)
        if (!place->module)
            return place;
    struct kept *place = &kept[turn++ % COUNT_OF(kept)];
    cuda_driver.cuModuleUnload(place->module);
    place->module = NULL;
    return place;
}

CUresult module_take(const struct program *program, CUmodule *module)
{
    const struct message *answer = &program->answer;
    for (struct kept *place = kept; place < kept + COUNT_OF(kept); place++) {
        if (place->module && place->bytes == answer->blob_bytes &&
            memcmp(place->code, answer->blob, place->bytes) == 0) {
            *module = place->module;
            place->module = NULL;
            return CUDA_SUCCESS;
        }
    }
    /* Now, since unloading another may wait for this one's kernel once that is queued. */
    if (module_may_stay(program))
        make_place();
    return cuda_driver.cuModuleLoadData(module, answer->blob);
}

bool module_may_stay(const struct program *program)
{
    return !json_is_true(json_member(program->about, "has_state")) &&
           json_array_size(json_member(program->about, "constants")) == 0;
}

void module_put_back(const struct program *program, CUmodule module)
{
    if (!module_may_stay(program)) {
        cuda_driver.cuModuleUnload(module);
        return;
    }
    struct kept *place = make_place();
    free(place->code);
    *place = (struct kept){module, alloc_copy(program->answer.blob, program->answer.blob_bytes),
                           program->answer.blob_bytes};
}

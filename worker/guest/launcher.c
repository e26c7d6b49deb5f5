#include "worker/guest/launcher.h"

#include <string.h>

#include "kernels/device/cuda/device.h"
#include "proto/base.h"
#include "proto/json.h"
#include "worker/guest/grid.h"
#include "worker/guest/modules.h"

enum status from_launch(CUresult result, const char *what, struct error *err)
{
    enum status status = from_driver(result, what, err);
    return status == WQ_INTERNAL ? (err->status = WQ_BAD_LAUNCH) : status;
}

/* As much of the input as fills `array`, which is an output or the input itself. */
static enum status copy(const struct launcher *launcher, void *to, int input, int array,
                        struct error *err)
{
    return from_cuda(
        cudaMemcpyAsync(to,
                        launcher->arrays[input] + user_piece_offset(launcher->user, input, array),
                        shape_bytes(&launcher->user->shapes[array]), cudaMemcpyDeviceToDevice,
                        cuda_stream(launcher->device)),
        "copy an input", err);
}

static enum status fill_constants(const struct launcher *launcher, struct error *err)
{
    for (size_t i = 0; i < json_object_size(launcher->user->constants); i++) {
        CUdeviceptr address = 0;
        TRY(from_launch(cuda_driver.cuModuleGetGlobal(&address, NULL, launcher->module,
                                                      launcher->constant_symbols[i]),
                        "find a constant", err));
        int input = launcher->user->constant_inputs[i];
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        TRY(copy(launcher, (void *)address, input, input, err));
    }
    return WQ_OK;
}

static void unload(struct launcher *launcher)
{
    if (launcher->module)
        module_put_back(launcher->program, launcher->module);
    launcher->module = NULL;
}

static enum status load(struct launcher *launcher, struct error *err)
{
    const struct program *program = launcher->program;
    const struct gpu_info *gpu = &launcher->device->gpu;
    unload(launcher);
    CUresult result = module_take(program, &launcher->module);
    if (result == CUDA_ERROR_NO_BINARY_FOR_GPU && launcher->user->arch)
        return FAIL(
            err, WQ_BAD_LAUNCH,
            "code for %s cannot run on this worker's card, which is sm_%d%d; leave 'arch' out",
            launcher->user->arch, gpu->major, gpu->minor);
    TRY(from_launch(result, "load the compiled code", err));
    TRY(from_launch(cuda_driver.cuModuleGetFunction(&launcher->function, launcher->module,
                                                    json_text_at(program->kernel, "symbol")),
                    "load the kernel", err));
    if (launcher->user->shared_bytes > 0)
        TRY(from_launch(cuda_driver.cuFuncSetAttribute(
                            launcher->function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                            (int)launcher->user->shared_bytes),
                        "give the kernel its shared memory", err));
    if (program_extents(program->kernel, "cluster", (uint64_t[3]){0}) > PORTABLE_CLUSTER_BLOCKS)
        TRY(from_launch(
            cuda_driver.cuFuncSetAttribute(launcher->function,
                                           CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1),
            "allow the kernel its large clusters", err));
    return fill_constants(launcher, err);
}

static struct cudaChannelFormatDesc texel_format(const struct shape *shape)
{
    static const enum cudaChannelFormatKind kinds[] = {[KIND_SIGNED] = cudaChannelFormatKindSigned,
                                                       [KIND_UNSIGNED] =
                                                           cudaChannelFormatKindUnsigned,
                                                       [KIND_FLOAT] = cudaChannelFormatKindFloat};
    uint64_t channels = shape->ndim == 3 ? shape->dims[2] : 1;
    int bits = 8 * (int)dtype_size(shape->dtype);
    return (struct cudaChannelFormatDesc){bits, channels >= 2 ? bits : 0, channels == 4 ? bits : 0,
                                          channels == 4 ? bits : 0,
                                          kinds[dtype_kind(shape->dtype)]};
}

/* The hardware interpolates integers only as fractions of their range. */
static enum status make_texture(const struct launcher *launcher, const struct user_value *value,
                                cudaTextureObject_t *texture, struct error *err)
{
    const struct shape *shape = &launcher->user->shapes[value->array];
    char *texels = launcher->scratch + value->scratch_offset;
    texels += -(uintptr_t)texels % TEXTURE_ALIGNMENT;
    size_t row_bytes = shape_row_elements(shape) * dtype_size(shape->dtype);
    TRY(from_cuda(cudaMemcpy2DAsync(texels, value->pitch_bytes, launcher->arrays[value->array],
                                    row_bytes, row_bytes, shape->dims[0], cudaMemcpyDeviceToDevice,
                                    cuda_stream(launcher->device)),
                  "copy a texture", err));
    struct cudaResourceDesc resource = {.resType = cudaResourceTypePitch2D,
                                        .res.pitch2D = {texels, texel_format(shape), shape->dims[1],
                                                        shape->dims[0], value->pitch_bytes}};
    struct cudaTextureDesc sampling = {
        .addressMode = {cudaAddressModeClamp, cudaAddressModeClamp, cudaAddressModeClamp},
        .filterMode = value->linear ? cudaFilterModeLinear : cudaFilterModePoint,
        .readMode = value->linear && dtype_kind(shape->dtype) != KIND_FLOAT
                        ? cudaReadModeNormalizedFloat
                        : cudaReadModeElementType};
    return from_cuda(cudaCreateTextureObject(texture, &resource, &sampling, NULL), "make a texture",
                     err);
}

enum status launcher_open(struct launcher *launcher, struct error *err)
{
    const struct user_kernel *user = launcher->user;
    if (launcher->module)
        return grid_choose(launcher, err);
    TRY(load(launcher, err));
    for (size_t v = 0; v < user->value_count; v++)
        if (user->values[v].kind == VALUE_TEXTURE)
            TRY(make_texture(launcher, &user->values[v], &launcher->textures[v], err));
    return grid_choose(launcher, err);
}

static void swap_outputs(struct launcher *launcher)
{
    const struct user_kernel *user = launcher->user;
    for (int array = user->input_count; array < user->array_count; array++) {
        int partner = user->outputs[array - user->input_count].partner;
        if (partner > array) {
            char *kept = launcher->passed[array];
            launcher->passed[array] = launcher->passed[partner];
            launcher->passed[partner] = kept;
        }
    }
}

enum status launcher_rewind(struct launcher *launcher, struct error *err)
{
    const struct user_kernel *user = launcher->user;
    if (launcher->has_run && json_is_true(json_member(launcher->program->about, "has_state")))
        TRY(load(launcher, err));
    memcpy(launcher->passed, launcher->arrays, sizeof launcher->passed);
    /* So that after the last swap each output is in its own place. */
    if (user->iterations % 2 == 0)
        swap_outputs(launcher);

    for (int array = 0; array < user->input_count; array++)
        if (launcher->copies[array])
            TRY(copy(launcher, launcher->passed[array] = launcher->copies[array], array, array,
                     err));
    struct device *device = launcher->device;
    for (int array = user->input_count; array < user->array_count; array++) {
        int start = user->outputs[array - user->input_count].start;
        TRY(start == NO_ARRAY ? device->ops->queue_zero(device, launcher->passed[array],
                                                        shape_bytes(&user->shapes[array]), err)
                              : copy(launcher, launcher->passed[array], start, array, err));
    }
    return WQ_OK;
}

enum status launcher_launch(struct launcher *launcher, struct error *err)
{
    const struct user_kernel *user = launcher->user;
    for (size_t v = 0; v < user->value_count; v++) {
        const struct user_value *value = &user->values[v];
        char *to = (char *)launcher->arguments.each[value->arg] + value->offset;
        if (value->kind == VALUE_ARRAY)
            memcpy(to, &launcher->passed[value->array], sizeof(char *));
        else if (value->kind == VALUE_TEXTURE)
            memcpy(to, &launcher->textures[v], sizeof *launcher->textures);
    }
    launcher->has_run = true;
    swap_outputs(launcher);
#define LAUNCH_SHAPE                                                                               \
    launcher->function, (unsigned)launcher->grid[0], (unsigned)launcher->grid[1],                  \
        (unsigned)launcher->grid[2], (unsigned)user->block[0], (unsigned)user->block[1],           \
        (unsigned)user->block[2], (unsigned)user->shared_bytes, cuda_stream(launcher->device),     \
        launcher->arguments.each
    return from_launch(user->cooperative ? cuda_driver.cuLaunchCooperativeKernel(LAUNCH_SHAPE)
                                         : cuda_driver.cuLaunchKernel(LAUNCH_SHAPE, NULL),
                       "launch the kernel", err);
#undef LAUNCH_SHAPE
}

void launcher_close(struct launcher *launcher)
{
    for (size_t v = 0; v < USER_MAX_VALUES; v++)
        if (launcher->textures[v])
            cudaDestroyTextureObject(launcher->textures[v]);
    /* The driver keeps the largest stack that any kernel has needed, for every thread that the card
     * can hold. That may be gigabytes. */
    if (launcher->has_run &&
        json_integer_at(launcher->program->kernel, "local_bytes") > DEFAULT_STACK_BYTES)
        cudaDeviceSetLimit(cudaLimitStackSize, DEFAULT_STACK_BYTES);
    unload(launcher);
}

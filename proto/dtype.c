#include "proto/dtype.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "warpq moves arrays as they lie in memory, which must be little-endian"
#endif

const struct dtype_info dtype_infos[DTYPE_COUNT] = {
#define X(id, name, kind, size, descr) {kind, size, descr},
    DTYPE_LIST(X)
#undef X
};

const char *const dtype_names[DTYPE_COUNT + 1] = {
#define X(id, name, kind, size, descr) name,
    DTYPE_LIST(X)
#undef X
};

uint64_t dtype_max(enum dtype dtype)
{
    if (dtype == DTYPE_BOOL)
        return 1;
    return UINT64_MAX >> (64 - 8 * dtype_size(dtype) + (dtype_kind(dtype) == KIND_SIGNED));
}

int64_t dtype_min(enum dtype dtype)
{
    return dtype_kind(dtype) == KIND_SIGNED ? -(int64_t)dtype_max(dtype) - 1 : 0;
}

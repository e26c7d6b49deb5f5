#include "proto/backend.h"

const char *const backend_names[BACKEND_COUNT + 1] = {
    [BACKEND_AUTO] = "auto", [BACKEND_CUDA] = "cuda", [BACKEND_CPU] = "cpu"};

#include "worker/compile/stand_ins.h"

#include "proto/base.h"

#define DEFINE(name, value) "#define " #name " " value "\n"

/* The 64-bit types are long long, as they are in libcu++ under NVRTC. */
#define INTEGERS                                                                                   \
    "typedef signed char int8_t; typedef unsigned char uint8_t;\n"                                 \
    "typedef short int16_t; typedef unsigned short uint16_t, ushort;\n"                            \
    "typedef int int32_t; typedef unsigned uint32_t, uint;\n"                                      \
    "typedef long long int64_t, intptr_t; typedef unsigned long long uint64_t, uintptr_t;\n"       \
    "typedef unsigned long ulong; typedef long ssize_t;\n"

// clang-format off
static const char prelude[] =
    "#pragma once\n" INTEGERS
    DEFINE(INFINITY, "__builtin_bit_cast(float, 0x7f800000)")
    DEFINE(NAN, "__builtin_bit_cast(float, 0x7fc00000)")
    DEFINE(HUGE_VAL, "((double)INFINITY)")
    DEFINE(HUGE_VALF, "INFINITY")
    DEFINE(M_E, "2.718281828459045235")
    DEFINE(M_LOG2E, "1.442695040888963407")
    DEFINE(M_LN2, "0.693147180559945309")
    DEFINE(M_LN10, "2.302585092994045684")
    DEFINE(M_PI, "3.141592653589793238")
    DEFINE(M_PI_2, "1.570796326794896619")
    DEFINE(M_PI_4, "0.785398163397448310")
    DEFINE(M_1_PI, "0.318309886183790672")
    DEFINE(M_2_SQRTPI, "1.128379167095512574")
    DEFINE(M_SQRT2, "1.414213562373095049")
    DEFINE(M_SQRT1_2, "0.707106781186547524")
    DEFINE(CHAR_BIT, "8")
    DEFINE(UCHAR_MAX, "255")
    DEFINE(SHRT_MAX, "0x7fff")
    DEFINE(USHRT_MAX, "0xffff")
    DEFINE(INT_MIN, "(-INT_MAX - 1)")
    DEFINE(INT_MAX, "0x7fffffff")
    DEFINE(UINT_MAX, "0xffffffff")
    DEFINE(LLONG_MIN, "(-LLONG_MAX - 1)")
    DEFINE(LLONG_MAX, "0x7fffffffffffffffLL")
    DEFINE(ULLONG_MAX, "0xffffffffffffffffULL")
    DEFINE(INT32_MIN, "INT_MIN")
    DEFINE(INT32_MAX, "INT_MAX")
    DEFINE(UINT32_MAX, "UINT_MAX")
    DEFINE(INT64_MIN, "LLONG_MIN")
    DEFINE(INT64_MAX, "LLONG_MAX")
    DEFINE(UINT64_MAX, "ULLONG_MAX")
    DEFINE(SIZE_MAX, "ULLONG_MAX")
    DEFINE(FLT_MIN, "1.17549435082228750797e-38F")
    DEFINE(FLT_MAX, "3.40282346638528859812e+38F")
    DEFINE(FLT_EPSILON, "1.1920928955078125e-7F")
    DEFINE(DBL_MIN, "2.22507385850720138309e-308")
    DEFINE(DBL_MAX, "1.79769313486231570815e+308")
    DEFINE(DBL_EPSILON, "2.22044604925031308085e-16");
// clang-format on

#define USE(name) " using ::" #name ";"

static const char cstdint[] = "#pragma once\nnamespace std {" USE(int8_t) USE(int16_t) USE(int32_t)
    USE(int64_t) USE(uint8_t) USE(uint16_t) USE(uint32_t) USE(uint64_t) USE(size_t) " }\n";

static const char cmath[] = "#pragma once\nnamespace std {" USE(abs) USE(fabs) USE(sqrt) USE(cbrt)
    USE(exp) USE(exp2) USE(log) USE(log2) USE(log10) USE(pow) USE(sin) USE(cos) USE(tan) USE(atan2)
        USE(tanh) USE(erf) USE(floor) USE(ceil) USE(round) USE(fmin) USE(fmax) USE(fma) USE(fmod)
            USE(hypot) USE(isnan) USE(isinf) USE(isfinite) " }\n";

#define CUB(path) "#include <cub/" path ".cuh>\n"

/* The whole of CUB has host code, which kernels do not use. */
static const char cub[] = CUB("block/block_adjacent_difference") CUB("block/block_discontinuity")
    CUB("block/block_exchange") CUB("block/block_histogram") CUB("block/block_load")
        CUB("block/block_merge_sort") CUB("block/block_radix_sort") CUB("block/block_reduce")
            CUB("block/block_scan") CUB("block/block_store") CUB("warp/warp_merge_sort")
                CUB("warp/warp_reduce") CUB("warp/warp_scan");

/* NVRTC's own assert is defined before any source can ask for NDEBUG. */
static const char assertions[] =
    "#ifdef NDEBUG\n#undef assert\n#define assert(...) ((void)0)\n#endif\n";

/* printf, malloc, memcpy, the mathematics and the runtime's device side are built into NVRTC. */
const struct stand_in stand_ins[] = {
    {STAND_IN_PRELUDE, prelude},
    {"cstdint", cstdint},
    {"assert.h", assertions},
    {"cassert", assertions},
    {"float.h", ""},
    {"cfloat", ""},
    {"limits.h", ""},
    {"climits", ""},
    {"math.h", ""},
    {"cmath", cmath},
    {"stddef.h", ""},
    {"cstddef", cstdint},
    {"stdio.h", ""},
    {"cstdio", ""},
    {"stdlib.h", ""},
    {"cstdlib", ""},
    {"string.h", ""},
    {"cstring", ""},
    {"stdint.h", ""},
    {"stdbool.h", ""},
    {"cuda.h", ""},
    {"cub/cub.cuh", cub},
    {"device_launch_parameters.h", ""},
    {0},
};

_Static_assert(COUNT_OF(stand_ins) <= STAND_INS_MAX, "the table outgrew its limit");

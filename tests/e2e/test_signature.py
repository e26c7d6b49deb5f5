"""A launch is checked against the kernel before it runs. No GPU is needed."""

import pytest

from reference import fill
from user_jobs import PTX, SCALE, cuda, failure, scale, typed

TYPES = """#include <cuda_fp16.h>
    typedef float real;
    enum class Mode : short { A };
    struct Inner { char c; double d; };
    struct Outer { int n; Inner inner; const float *p; bool b; };
    template <class A, class B> struct Pair { A a; B b; };
    struct Empty {};
"""
DTYPES = ["bool", "int8", "uint8", "int32", "uint32", "int64", "float16", "float32", "float64"]
ARRAYS = {dtype: fill([4, 4], dtype) for dtype in DTYPES}
INNER = {"struct": [{"int8": 1}, {"float64": 2}]}


def checked(service, declared, arg):
    source = f'{TYPES} extern "C" __global__ void k({declared}) {{}}'
    return service.finish(cuda(source, ARRAYS, kernel="k", args=[arg], compile_only=True))


@pytest.mark.parametrize(
    ("declared", "args"),
    [
        ("const real *__restrict__", ["float32"]),
        ("volatile const half2 *", ["float16"]),
        ("float4 *", ["float32"]),
        ("float (*)[4]", ["float32"]),
        ("int64_t *", ["int64"]),
        ("char *", ["int8", "uint8"]),
        ("unsigned char *", ["uint8", "bool"]),
        ("void *", DTYPES),
        ("Pair<int, float *> *", ["int32"]),
        ("int", [-(2**31), 7.0, "$float32.size", {"int32": "$int8.shape[1]"}]),
        ("size_t", [0, str(2**64 - 1)]),
        ("bool", [True, 0]),
        ("float", [1, "NaN", "-Infinity", {"float32": 2.5}]),
        ("half", [0.5]),
        ("Mode", [1, -1]),
        ("float4", [{"struct": [{"float32": 1}] * 4}, {"float32": [1, 2, 3, 4]}]),
        ("Pair<char, float4>", [{"struct": [{"int8": 1}, {"float32": [1, 2, 3, 4]}]}]),
        ("Pair<char, int3>", [{"struct": [{"int8": 1}, {"int32": [1, 2, 3]}]}]),
        ("Empty", [{"struct": []}]),
        ("Outer", [{"struct": [{"int32": 1}, INNER, "float32", {"bool": True}]}]),
        ("cudaTextureObject_t", [{"texture": "float32"}, {"texture": "int32", "filter": "point"}]),
    ],
)
def test_arguments_that_fit(compiler, declared, args):
    for arg in args:
        assert checked(compiler, declared, arg)["error"] is None


@pytest.mark.parametrize(
    ("declared", "arg", "said"),
    [
        ("const real *__restrict__", "float64", "'float64' is float64, not float32"),
        ("float4 *", "int32", "not float32"),
        ("float (*)[4]", "float64", "not float32"),
        ("int *", "uint32", "not int32"),
        ("bool *", "uint8", "not bool"),
        ("float **", "float32", "holds no pointers"),
        ("void *", 0, "is a pointer"),
        ("size_t", "int64", "is no pointer"),
        ("int", 2**31, "2147483648 does not fit int32"),
        ("int", 2.5, "2.5 does not fit int32"),
        ("int", {"float32": 2}, "the number given is float32"),
        ("size_t", -1, "-1 does not fit uint64"),
        ("bool", 2, "does not fit bool"),
        ("float", 1e39, "beyond the range of float32"),
        ("half", 1e5, "beyond the range of float16"),
        ("Mode", 1 << 16, "does not fit uint16"),
        ("float4", 1, "takes a list"),
        ("float4", {"float32": [1]}, "16 bytes, and the fields given come to 4"),
        ("float2", {"int32": [1, 2]}, "must all be float32"),
        ("Pair<int, float4>", {"struct": [{"int32": 1}] + [{"float32": 1}] * 4}, "32 bytes"),
        ("Pair<int, int>", {"float64": 1}, "struct of 8 bytes"),
        ("cudaTextureObject_t", "float32", '{"texture": INPUT}'),
        ("Outer", INNER, "40 bytes, and the fields given come to 16"),
        ("int", {"struct": [{"int32": 1}]}, "is no struct"),
        ("void *", {"texture": "float32"}, "cudaTextureObject_t"),
    ],
)
def test_arguments_that_do_not(compiler, declared, arg, said):
    message = failure(checked(compiler, declared, arg), "bad_launch")
    assert message.startswith("args[0] does not fit k") and said in message


def test_a_wrong_count_shows_the_signature(compiler):
    message = failure(compiler.finish(scale(args=["x", "y"], compile_only=True)), "bad_launch")
    assert "takes 4 arguments and 'args' has 2: scale(float const*, float*, float, int)" in message


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({}, None),
        ({"args": ["x", 2.5]}, "give its type"),
        ({"args": ["x", {"int32": 2}]}, "takes .f32 there"),
        ({"args": ["x", "x"]}, "no pointer"),
        ({"args": []}, "put(.u64, .f32)"),
        ({"block": [2]}, "exactly [1, 1, 1]"),
    ],
)
def test_ptx_is_checked_as_far_as_it_says(compiler, params, said):
    usual = {"ptx": PTX, "args": ["x", {"float32": 2.5}], "block": [1], "compile_only": True}
    job = compiler.finish(cuda(None, {"x": [1]}, **{**usual, **params}))
    assert said in failure(job, "bad_launch") if said else job["state"] == "succeeded"


def test_broken_ptx_is_refused_with_its_line(compiler):
    job = compiler.finish(cuda(None, ptx=PTX.replace("ret;", "return;"), compile_only=True))
    assert "line 13" in failure(job, "compile_error")


@pytest.mark.parametrize(
    ("constants", "said"),
    [
        ({"mask": "nine", "n::count": "one"}, None),
        ({"mask": "ten"}, "has 36 bytes, and 'ten' has 40"),
        ({"mask": "plain"}, "is float [3][3]: 'plain' is float64"),
        ({"masks": "nine"}, "did you mean 'mask'"),
    ],
)
def test_constants_are_checked_by_name_type_and_size(compiler, constants, said):
    source = """__constant__ float mask[3][3]; namespace n { __constant__ int count; }
        template <int N> __global__ void k(float *x) { *x = mask[N][n::count]; }"""
    inputs = {"nine": fill([9]), "ten": fill([10]), "plain": [1], "one": typed(1, "int32")}
    job = compiler.finish(
        cuda(source, inputs, kernel="k<1>", constants=constants, compile_only=True)
    )
    assert said in failure(job, "bad_launch") if said else job["state"] == "succeeded"


GREEDY = SCALE.replace(
    "if (i < n)",
    'float v[80]; _Pragma("unroll") for (int j = 0; j < 80; j++) v[j] = y[j * n + i];'
    'while (n--) _Pragma("unroll") for (int j = 0; j < 80; j++) a += v[j] *= a;',
)


def clustered(extents):
    return SCALE.replace("scale", f"__cluster_dims__({extents}) scale")


@pytest.mark.parametrize(
    ("source", "params", "said"),
    [
        (SCALE, {"block": [64, 32]}, "2048 threads, and at most 1024 fit"),
        (SCALE, {"block": [1, 1, 128]}, "along z, and at most 64 fit"),
        (SCALE, {"block": [1], "threads": [1, 70000]}, "70000 blocks along y, and at most 65535"),
        (SCALE.replace("scale", "__launch_bounds__(128) scale"), {}, "allow at most 128"),
        (GREEDY, {"block": [1024]}, "at most 640 threads fit"),
        (SCALE, {"shared_bytes": 232449}, "sm_90 has at most 232448"),
        (SCALE, {"shared_bytes": 102400, "arch": "sm_86"}, "may be up to 101376"),
        (clustered("3, 1, 1"), {"block": [100]}, "a multiple of that fits, such as 12"),
        (clustered("1, 2, 1"), {}, "1 blocks along y, where the kernel's clusters have 2"),
        (clustered(""), {}, "leaves its cluster's size to the launch"),
    ],
)
def test_a_launch_that_cannot_fit_says_what_would(compiler, source, params, said):
    job = compiler.finish(scale(source, compile_only=True, **params))
    assert said in failure(job, "bad_launch")


DOUBTFUL = """#include <cooperative_groups.h>
    extern __shared__ float room[];
    __device__ __noinline__ float later(int i);
    __global__ void syncs(float *x) { cooperative_groups::this_grid().sync(); }
    __global__ void counts(float *x) { *x = cooperative_groups::this_grid().thread_rank(); }
    __global__ void shares(float *x) { *x = room[threadIdx.x]; }
    __global__ void delegates(float *x) { *x = later(threadIdx.x); }
    __global__ void owns(float *x) { __shared__ volatile float own[32]; *x = own[threadIdx.x]; }
    __device__ float later(int i) { return room[i]; }"""


@pytest.mark.parametrize(
    ("kernel", "params", "said"),
    [
        ("syncs", {}, 'needs "cooperative": true'),
        ("syncs", {"cooperative": True}, None),
        ("counts", {}, None),
        ("shares", {}, "'shared_bytes' gives that no room"),
        ("shares", {"shared_bytes": 1024}, None),
        ("delegates", {}, "'shared_bytes' gives that no room"),
        ("owns", {}, None),
    ],
)
def test_a_launch_that_lacks_what_its_kernel_uses_is_warned(compiler, kernel, params, said):
    log = compiler.run(cuda(DOUBTFUL, kernel=kernel, grid=1, compile_only=True, **params))["log"]
    assert said in log and log.count("warning") == 1 if said else "may fail" not in log

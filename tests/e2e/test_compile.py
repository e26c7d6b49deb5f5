"""Kernels as people paste them, and what the compiler has to say. No GPU is needed."""

import re
import shutil
import subprocess

import pytest

from user_jobs import SCALE, cuda, example, example_names, failure


def compile_only(service, source, **params):
    return service.finish(cuda(source, compile_only=True, **params))


def compiled(service, source, by="nvrtc", **params):
    job = compile_only(service, source, **params)
    assert job["state"] == "succeeded", (job["error"], job["log"])
    assert job["info"]["compile"]["compiler"] == by
    return job


def kernels_of(job):
    return {kernel["name"]: kernel for kernel in job["info"]["kernels"]}


def k(body, includes=""):
    lines = "".join(f"#include <{name}>\n" for name in includes.split())
    return f"{lines}__global__ void k(float *x) {{ {body} }}"


PASTED = {
    "c_headers": k(
        'uint32_t u = x[0]; int64_t w = u; assert(u < INT_MAX); printf("%u\\n", u);'
        "x[0] = sqrtf(w) * M_PI + FLT_MAX; memset(x + 1, 0, sizeof(size_t));",
        "stdio.h stdint.h math.h assert.h stdlib.h string.h float.h limits.h cuda_runtime.h cuda.h",
    ),
    "cxx_names_for_them": k(
        "std::uint8_t b = x[0]; *x = std::exp(1.f * b);", "cstdio cstdint cmath"
    ),
    "no_includes": k("uint u = 1; uint8_t b = 2; assert(x); x[u] = -INFINITY; x[b] = NAN;"),
    "own_typedefs": "typedef unsigned int uint; typedef unsigned long long uint64_t;"
    + k("*x = 1;"),
    "half": k(
        "*x = __hadd(__float2half(*x), __half(__nv_bfloat16(1.f)));", "cuda_fp16.h cuda_bf16.h"
    ),
    "cooperative_groups": k(
        "namespace cg = cooperative_groups; cg::this_grid().sync();"
        "*x = cg::reduce(cg::tiled_partition<32>(cg::this_thread_block()), *x, cg::plus<float>());",
        "stdint.h cooperative_groups.h cooperative_groups/reduce.h",
    ),
    "managed": "__managed__ int n = 4; __device__ __managed__ float t[8];" + k("*x = t[++n];"),
    "mma": k(
        "using namespace nvcuda::wmma; fragment<accumulator, 16, 16, 16, float> c;"
        "fill_fragment(c, 0); store_matrix_sync(x, c, 16, mem_row_major);",
        "mma.h",
    ),
    "saved_on_windows": "\ufeff// Grüße\r\n#define A \\\r\n 1\r\n"
    + k("*x = A;")
    + " // no line end",
}


@pytest.mark.parametrize("source", PASTED.values(), ids=PASTED)
def test_pasted_kernels_compile_without_nvcc(compiler, source):
    job = compiled(compiler, source, kernel="k")
    assert kernels_of(job)["k"]["params"] == ["float*"]
    assert job["log"] == ""


LIBRARIES = {
    "libcu++_by_way_of_groups": k(
        "using namespace cuda; *x = atomic_ref<float>(*x).load();", "cooperative_groups.h"
    ),
    "libcu++": k("*x = cuda::std::fmax(*x, -INFINITY) + INT_MAX;", "cuda/std/cmath"),
    "cub": k(
        "using R = cub::BlockReduce<float, 256>; __shared__ R::TempStorage t; *x = R(t).Sum(*x);",
        "cub/cub.cuh",
    ),
}


@pytest.mark.parametrize("source", LIBRARIES.values(), ids=LIBRARIES)
def test_nvidias_libraries_compile_and_from_cuda_13_without_nvcc(compiler, source):
    job = compiler.run(cuda(source, kernel="k", compile_only=True))
    assert kernels_of(job)["k"]["params"] == ["float*"] and job["log"] == ""
    is_older = "release 12." in subprocess.check_output(["nvcc", "--version"], text=True)
    assert is_older or job["info"]["compile"]["compiler"] == "nvrtc"


def test_a_librarys_own_kernels_do_not_count(compiler):
    source = "#include <cub/device/device_reduce.cuh>\n" + k(
        "*x = std::numeric_limits<int>::max();"
    )
    assert list(kernels_of(compiled(compiler, source, "nvcc", grid=[1]))) == ["k"]


def test_a_whole_program_compiles_by_nvcc_and_its_host_code_never_runs(compiler):
    mark = compiler.folder / "mark"
    source = f"""#include <fstream>
        #include <vector>
        template <int N> __global__ void k(float *x) {{ x[0] = N * FACTOR; }}
        static std::ofstream at_load("{mark}");
        int main() {{ std::vector<float> v(3); k<1><<<1, 1>>>(0); k<2><<<1, 1>>>(0); }}"""
    params = {"kernel": "k<1 + 2>", "defines": {"FACTOR": 2.5}, "options": ["-std=c++20"]}
    assert set(kernels_of(compiled(compiler, source, "nvcc", **params))) == {"k<1>", "k<2>", "k<3>"}
    assert not mark.exists()
    message = failure(compile_only(compiler, source, args=[1], **params), "bad_launch")
    assert "k<3>" in message and "float*" in message


@pytest.mark.parametrize(
    ("source", "kernel", "name"),
    [
        ("__global__ void k(int) {}", None, "k"),
        ('extern "C" __global__ void f(int) {}', None, "f"),
        ("__global__ void a() {} __global__ void k(int) {}", "k", "k"),
        ("__global__ void k(float) {} __global__ void k(int) {}", "_Z1ki", "k"),
        ("static __global__ void k(int) {}", "k", "k"),
        ("namespace { __global__ void k(int) {} }", "k", "k"),
        ("namespace n { __global__ void k(int) {} }", "n::k", "n::k"),
        ("template <class T, bool B> __global__ void k(T) {}", "k<int32_t,(2>1)>", "k<int, true>"),
        ("template <class T = int> __global__ void k(T) {}", "k<>", "k<int>"),
        (
            "struct S { using type = int; }; template <class T> __global__ void k(typename T::type)"
            " {} template __global__ void k<S>(int);",
            None,
            "k<S>",
        ),
    ],
)
def test_a_kernel_is_found_with_its_types_however_it_is_named(compiler, source, kernel, name):
    message = failure(compile_only(compiler, source, kernel=kernel, args=[0.5]), "bad_launch")
    assert f"does not fit {name}, which takes int there" in message


@pytest.mark.parametrize(
    ("source", "kernel", "said"),
    [
        (SCALE, "scal", "did you mean 'scale'"),
        ("__global__ void a() {} __global__ void b() {}", None, "must name one: a, b"),
        ("__global__ void k(float) {} __global__ void k(int) {}", "k", "_Z1ki"),
        ("template <class T> __global__ void k(T) {}", None, "a template needs its arguments"),
        ("template <class T> __global__ void k(T) {}", "k", "a template needs its arguments"),
        ("template <class T> __global__ void k(T) {}", "k<flaot>", '"flaot" is undefined'),
        ("__global__ void k(half *x) {}", None, '"half" is undefined'),
        ("__device__ int f(); __global__ void k() {}", "f", "known: k"),
        ("template <int N> __global__ void k() {\nstatic_assert(N > 1); }", "k<1>", "source.cu(2)"),
    ],
)
def test_a_name_that_means_no_one_kernel_is_explained(compiler, source, kernel, said):
    assert said in failure(compile_only(compiler, source, kernel=kernel, grid=[1]), "compile_error")


@pytest.mark.parametrize("host_code", ["", "#include <iostream>"])
def test_errors_have_the_users_own_line_numbers(compiler, host_code):
    source = f"{host_code}\n__global__ void k(float *x) {{\n  x[0] = mispelt;\n}}\n"
    job = compile_only(compiler, source, kernel="k", defines={"A": 1, "B": "2"})
    assert re.match(r'source\.cu\(3\): error.*"mispelt"', failure(job, "compile_error"))
    assert "x[0] = mispelt;" in job["log"] and "warpq" not in job["log"]
    assert compiler.job(job["id"]) == job


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (k("\u00a0*x = 1;"), "no-break space"),
        (k("", "helper_cuda.h"), "goes in 'headers'"),
        (k("__shared__ float s[70000]; s[threadIdx.x] = 1; *x = s[int(*x)];"), "'shared_bytes'"),
        (k("k<<<1, 1>>>(x);"), "cannot launch another"),
    ],
)
def test_an_error_that_names_no_way_out_is_given_one(compiler, source, said):
    assert said in failure(compile_only(compiler, source, kernel="k"), "compile_error")


def test_a_type_that_is_truly_incomplete_is_the_first_error(compiler):
    if "release 12." in subprocess.check_output(["nvcc", "--version"], text=True):
        pytest.skip("older compilers do not say which type it is")
    job = compile_only(compiler, "struct S;\n" + k("S s;\n*x = mispelt;"))
    assert 'incomplete type "S"' in failure(job, "compile_error")


def test_a_define_that_breaks_a_header_is_suspected(compiler):
    job = compile_only(compiler, k("", "cuda_fp16.h"), defines={"val": 4})
    assert "'defines'" in failure(job, "compile_error")


def test_an_unclosed_brace_is_not_blamed_on_code_of_ours(compiler):
    job = compile_only(compiler, "__global__ void k() {", kernel="k")
    assert "}" in failure(job, "compile_error") and "warpq" not in job["log"]


def test_headers_defines_and_warnings(compiler):
    headers = {
        "lib/a.h": '\ufeff#include "b.h"\r\n',
        "lib/b.h": "\n__device__ void f() { int unused; }",
        "math.h": "#define OWN 1",
    }
    source = '#include "lib/a.h"\n#include "math.h"\n' + k(
        "__shared__ T s[N]; s[threadIdx.x] = OWN; __syncthreads(); *x = s[1];"
        "static_assert(ON && HALF == 0.5 && sizeof(ONE) == 8 && TEXT[1] == '$');"
    )
    defines = {"T": "double", "N": 100, "ON": True, "HALF": 0.5, "ONE": 1.0, "TEXT": '"`$(x)\'"'}
    job = compiled(compiler, source, headers=headers, defines=defines)
    assert kernels_of(job)["k"]["shared_bytes"] == 800
    assert re.search(r"lib/b\.h\(2\): warning.*unused", job["log"])


def test_ndebug_turns_asserts_off(compiler):
    source = k("assert(undeclared);", "assert.h")
    compiled(compiler, source, defines={"NDEBUG": 1})
    compiled(compiler, "#define NDEBUG\n" + source)
    assert "undeclared" in failure(compile_only(compiler, source), "compile_error")


HUNGRY = k(
    "float v[96]; for (int i = 0; i < 96; i++) v[i] = x[i * 64 + threadIdx.x];"
    "for (int t = 0; t < x[0]; t++) for (int i = 0; i < 96; i++) v[i] += v[(i + 7) % 96] * t;"
    "for (int i = 0; i < 96; i++) x[i * 64 + threadIdx.x] = v[i];".replace(
        "for (int i", '_Pragma("unroll") for (int i'
    )
)


@pytest.mark.parametrize("arch", ["sm_75", "sm_90a"])
def test_resources_are_nvccs_and_occupancy_the_calculators(compiler, arch):
    kernel = kernels_of(compiled(compiler, HUNGRY, arch=arch, block=[128], shared_bytes=1000))["k"]
    path = compiler.folder / "hungry.cu"
    path.write_text(HUNGRY)
    nvcc = ["nvcc", "-cubin", "--resource-usage", f"-arch={arch}", path, "-o", "/dev/null"]
    said = subprocess.check_output(nvcc, stderr=subprocess.STDOUT, text=True)
    assert f"Used {kernel['registers']} registers" in said
    asked = f"arch={arch}&threads=128&registers={kernel['registers']}&shared_bytes=1000"
    assert kernel["occupancy"].items() <= compiler.get(f"/v1/occupancy?{asked}").items()
    assert kernel["local_bytes"] == 0 and kernel["shared_bytes"] == 1000


def test_the_registers_that_the_advice_names_do_lift_occupancy(compiler):
    (advice,) = kernels_of(compiled(compiler, HUNGRY))["k"]["advice"]
    percent, registers = re.search(r"would be (\d+)% with (\d+) reg", advice["message"]).groups()
    capped = kernels_of(compiled(compiler, HUNGRY, options=[f"-maxrregcount={registers}"]))["k"]
    assert capped["occupancy"]["theoretical"] == int(percent) / 100
    assert [advice["code"] for advice in capped["advice"]] == ["spills"]
    assert capped["local_bytes"] >= 4 * (96 - 64)


def test_known_source_is_not_compiled_again_but_any_change_is(compiler):
    def cached(source=SCALE + "// cache", **params):
        return compile_only(compiler, source, **params)["info"]["compile"]["cached"]

    changes = [
        {},
        {"defines": {"A": 1}},
        {"defines": {"A": 1.0000000001}},
        {"defines": {"A": 1.0000000002}},
        {"headers": {"a.h": ""}},
        {"options": ["--use_fast_math"]},
        {"arch": "sm_80"},
        {"source": "nonsense"},
    ]
    assert not any(cached(**change) for change in changes)
    assert all(cached(**change) for change in changes) and cached(block=[64])


def test_the_cache_lets_the_least_used_go(compiler):
    def cached(number):
        headers = {"large.h": f"{number:x}" * (7 << 20)}
        return compiled(compiler, SCALE, headers=headers)["info"]["compile"]["cached"]

    assert not any([cached(number) for number in range(8)])
    assert cached(0)
    assert not any([cached(number) for number in range(8, 11)])
    assert cached(0) and not cached(1)


def test_a_job_that_only_compiles_makes_and_keeps_nothing(compiler):
    (op,) = (op for op in compiler.get("/v1/ops")["ops"] if op["name"] == "cuda")
    job = op["example"]
    job["inputs"]["x"] = {"fill": {"shape": [1 << 30]}}
    ended = compiler.run(job)
    assert ended["outputs"] == {} and ended["metrics"]["kernels"] == []
    report = compiler.request("GET", f"/v1/jobs/{ended['id']}?format=text").body.decode()
    assert re.search(r"scale\n +\d+ registers.*occupancy 100%", report)


def test_a_log_cannot_steer_a_terminal_and_has_a_limit(compiler):
    job = compile_only(compiler, '#error \x1b[2J\u009b"\n')
    assert "\x1b[2J" in job["log"]
    report = compiler.request("GET", f"/v1/jobs/{job['id']}?format=text").body.decode()
    assert "?[2J" in report and "\x1b" not in report and "\u009b" not in report
    log = compiled(compiler, "#warning é\n" * 5000 + SCALE)["log"]
    assert 127 << 10 < len(log.encode()) < 129 << 10 and "é" in log and "is cut" in log[-50:]


@pytest.mark.parametrize("name", example_names())
def test_the_examples_compile_cleanly_and_fit_their_launches(compiler, name):
    job = example(name)
    for step in job["steps"]:
        if step["op"] == "cuda":
            step["params"]["compile_only"] = True
    assert compiler.run(job)["log"] == ""


def test_a_worker_without_nvcc_says_what_it_cannot_take(compiler, daemon):
    toolkit = daemon.folder / "toolkit"
    toolkit.mkdir()
    (toolkit / "include").symlink_to(f"{shutil.which('nvcc').removesuffix('bin/nvcc')}include")
    daemon.start_pool(1, "--toolkit", toolkit)
    compiled(daemon, PASTED["half"])
    assert "no nvcc" in failure(compile_only(daemon, "#include <vector>"), "compile_error")

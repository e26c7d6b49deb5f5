"""What a user's kernel gets and gives, on a GPU."""

import os
import re
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from harness import ROOT
from user_jobs import INDEX, PTX, SCALE, cuda, failure, scale, typed, user_row


def values(job, name):
    return job["outputs"][name]["values"]


@pytest.mark.parametrize("count", [0, 1, 1000, 3_000_001])
def test_a_kernel_runs_on_an_upload_and_is_measured(gpu, count):
    x = np.random.default_rng(0).random(count, "float32")
    job = gpu.run(scale(inputs={"x": gpu.upload(x)}, expect=None))
    assert_array_equal(gpu.output(job, "y"), 2 * x)
    if count == 0:
        assert job["metrics"]["kernels"] == []
        return
    row = user_row(job)
    said = {"name": "scale", "launches": 1, "bytes": 8 * count, "bytes_from": "array_sizes"}
    assert said.items() <= row.items() and row["seconds"] > 0 and row["counters"] is None
    assert (row["grid"], row["block"]) == ([-(-count // 256), 1, 1], [256, 1, 1])
    metrics = gpu.request("GET", "/metrics").body.decode()
    assert 'op="cuda",kernel="user"' in metrics and not re.search(r"\bscale", metrics)


def test_every_kind_of_argument_arrives(gpu):
    source = """#include <cuda_fp16.h>
        enum Mode { A, B };
        struct Inner { char c; double d; };
        struct Outer { short s; Inner inner; const int *p; bool b; short2 t; };
        extern "C" __global__ void k(bool b, signed char c, half h, Mode m, Outer o, size_t z,
                                     float4 v, double d, double *out, unsigned long long *big) {
            double all[] = {1. * b, 1. * c, float(h), 1. * m, 1. * o.s, 1. * o.inner.c, o.inner.d,
                            1. * o.p[1], 1. * o.b * o.t.y, v.w, d};
            for (int i = 0; i < 11; i++) out[i] = all[i];
            *big = z;
        }"""
    inner = {"struct": [{"int8": 5}, {"float64": 6.5}]}
    outer = {"struct": [{"int16": "$p.size"}, inner, "p", {"bool": True}, {"int16": [0, 9]}]}
    four = {"struct": [{"float32": i} for i in range(4)]}
    args = [True, -2, 0.5, 1, outer, str(2**64 - 1), four, "-Infinity", "out", "big"]
    outputs = {"out": {"dtype": "float64", "shape": [11]}, "big": {"dtype": "uint64", "shape": []}}
    job = gpu.run(
        cuda(source, {"p": typed([7, 8], "int32")}, grid=1, block=1, args=args, outputs=outputs)
    )
    assert values(job, "out") == [1, -2, 0.5, 1, 2, 5, 6.5, 8, 9, 3, "-Infinity"]
    assert values(job, "big") == str(2**64 - 1)


def test_ptx_and_a_whole_program_run(gpu):
    outputs = {"y": {"dtype": "float32", "shape": [2]}}
    job = cuda(None, ptx=PTX, grid=[1], block=[1], args=["y", {"float32": 2.5}], outputs=outputs)
    assert values(gpu.run(job), "y") == [2.5, 0]
    program = f'#include <iostream>\n{SCALE}\nint main() {{ std::cout << "host"; }}'
    ended = gpu.run(scale(program))
    assert ended["info"]["compile"]["compiler"] == "nvcc" and ended["log"] == ""


def test_cub_and_the_tensor_cores_give_right_answers(gpu):
    source = """#include <cub/block/block_reduce.cuh>
        #include <mma.h>
        using namespace nvcuda::wmma;
        __global__ void k(const half *x, float *c, float *sum) {
            fragment<matrix_a, 16, 16, 16, half, row_major> a;
            fragment<matrix_b, 16, 16, 16, half, row_major> b;
            fragment<accumulator, 16, 16, 16, float> d;
            load_matrix_sync(a, x, 16); load_matrix_sync(b, x, 16); fill_fragment(d, 0);
            mma_sync(d, a, b, d);
            store_matrix_sync(c, d, 16, mem_row_major);
            __shared__ cub::BlockReduce<float, 32>::TempStorage room;
            float total = cub::BlockReduce<float, 32>(room).Sum(float(x[threadIdx.x]));
            if (threadIdx.x == 0) *sum = total;
        }"""
    x = np.random.default_rng(0).integers(0, 9, (16, 16)).astype("float16")
    outputs = {"c": {"like": "x", "dtype": "float32"}, "sum": {"dtype": "float32", "shape": []}}
    job = gpu.run(
        cuda(
            source,
            {"x": gpu.upload(x)},
            kernel="k",
            grid=1,
            block=32,
            args=["x", "c", "sum"],
            outputs=outputs,
        )
    )
    assert values(job, "c") == (x.astype(int) @ x.astype(int)).tolist()
    assert values(job, "sum") == x[:2].sum()


def test_textures_interpolate_between_pixel_centres_and_clamp(gpu):
    source = """__global__ void k(cudaTextureObject_t smooth, cudaTextureObject_t pixels,
                                  cudaTextureObject_t bytes, float *y) {
        y[0] = tex2D<float>(smooth, 2.5, 1.5); y[1] = tex2D<float>(smooth, 1, 1);
        y[2] = tex2D<float>(smooth, 99, -5); y[3] = tex2D<uchar4>(pixels, 1.9, 2.1).z;
        y[4] = 255 * tex2D<float4>(bytes, 2, 0.5).x; }"""
    grey = np.arange(15, dtype="float32").reshape(3, 5)
    colour = np.arange(60, dtype="uint8").reshape(3, 5, 4)
    inputs = {"grey": gpu.upload(grey), "colour": gpu.upload(colour)}
    args = [
        {"texture": "grey"},
        {"texture": "colour", "filter": "point"},
        {"texture": "colour"},
        "y",
    ]
    job = cuda(
        source,
        inputs,
        grid=1,
        block=1,
        args=args,
        outputs={"y": {"dtype": "float32", "shape": [5]}},
    )
    assert_allclose(values(gpu.run(job), "y"), [7, 3, 4, colour[2, 1, 2], 6], atol=0.01)


STATEFUL = """__constant__ float mask[2]; __device__ int calls = 10;
    __global__ void k(float *y) { printf("call %d\\n", calls); y[0] = calls++; y[1] = mask[1];
                                  if (calls > 11) __trap(); }"""


def test_constants_are_filled_and_no_variable_outlives_a_job_or_a_replay(gpu):
    params = {"grid": 1, "block": 1, "args": ["y"], "outputs": {"y": {"like": "m"}}}
    first = cuda(STATEFUL, {"m": typed([1, 2])}, constants={"mask": "m"}, benchmark={}, **params)
    for job in (first, {**first, "profile": True}):
        ended = gpu.run(job)
        assert values(ended, "y") == [10, 2] and ended["log"] == "call 10\n"
    assert values(gpu.run(cuda(STATEFUL, first["inputs"], **params)), "y") == [10, 0]


@pytest.mark.parametrize("iterations", [1, 2, 5, 1000])
def test_iterations_swap_so_that_the_second_holds_the_last_result(gpu, iterations):
    source = (
        "__global__ void k(const double *a, double *b) { b[threadIdx.x] = a[threadIdx.x] + 1; }"
    )
    outputs = {"a": {"from": "a"}, "b": {"like": "a"}}
    params = {"iterations": iterations, "swap": [["a", "b"]], "bytes": 100, "flops": "$a.size"}
    job = gpu.run(
        cuda(source, {"a": [0, 10]}, grid=1, block=2, args=["a", "b"], outputs=outputs, **params)
    )
    assert values(job, "b") == [iterations, iterations + 10]
    assert values(job, "a") == [iterations - 1, iterations + 9]
    row = user_row(job)
    assert (row["launches"], row["bytes"], row["flops"]) == (
        iterations,
        100 * iterations,
        2 * iterations,
    )
    assert row["bytes_from"] == "declared"


GRID_SYNC = """#include <cooperative_groups.h>
    __global__ void k(unsigned *count) {
        extern __shared__ char room[];
        room[99999] = 1;
        atomicAdd(count, room[99999]);
        cooperative_groups::this_grid().sync();
        if (count[0] != gridDim.x * blockDim.x) count[1] = 1;
    }"""


def test_a_cooperative_launch_takes_all_that_fits_and_no_more(gpu):
    def job(**more):
        outputs = {"count": {"dtype": "uint32", "shape": [2]}}
        return cuda(GRID_SYNC, args=["count"], outputs=outputs, shared_bytes=100000, **more)

    ended = gpu.run({**job(cooperative=True), "profile": True})
    row = user_row(ended)
    blocks = row["occupancy"]["blocks_per_sm"] * gpu.workers()[0]["gpu"]["multiprocessors"]
    assert row["grid"][0] == blocks and row["cooperative"] and row["occupancy"]["achieved"] > 0
    assert values(ended, "count") == [256 * blocks, 0]
    too_many = gpu.finish(job(cooperative=True, grid=[blocks + 1]))
    assert f"at most {blocks} fit" in failure(too_many, "bad_launch")


CLUSTERED = """#include <cooperative_groups.h>
    __global__ void DECLARED k(unsigned *count) {
        __shared__ unsigned rank;
        auto cluster = cooperative_groups::this_cluster();
        rank = cluster.block_rank();
        cluster.sync();
        if (threadIdx.x == 0) {
            atomicAdd(count, 1);
            atomicAdd(count + 1, *cluster.map_shared_rank(&rank, cluster.num_blocks() - 1));
        }
        cluster.sync();
        if (WHOLE) cooperative_groups::this_grid().sync();
    }"""


@pytest.fixture
def clustered(gpu):
    """Gives a function that runs CLUSTERED with the declaration and parameters given."""
    if gpu.workers()[0]["gpu"]["arch"] != "sm_90":
        pytest.skip("the sizes of clusters are Hopper's")

    def finish(declared, **params):
        defines = {"DECLARED": declared, "WHOLE": "cooperative" in params}
        outputs = {"count": {"dtype": "uint32", "shape": [2]}}
        job = cuda(CLUSTERED, args=["count"], outputs=outputs, defines=defines, **params)
        return gpu.finish({**job, "timeout_s": 20})

    return finish


def test_clusters_run_up_to_the_cards_largest(clustered):
    for size in (2, 16):
        ended = clustered(f"__cluster_dims__({size}, 1, 1)", grid=[32])
        assert values(ended, "count") == [32, 32 * (size - 1)], ended
    message = failure(clustered("__cluster_dims__(32, 1, 1)", grid=[32]), "bad_launch")
    assert "no room for a cluster of 32" in message


def test_a_kernel_that_fixes_its_block_too_has_a_grid_of_clusters(clustered):
    ended = clustered("__block_size__((64, 1, 1), (2, 1, 1))", grid=[3], block=[64])
    if ended["error"] and ended["error"]["code"] == "compile_error":
        pytest.skip("this toolkit has no __block_size__")
    assert values(ended, "count") == [6, 6]


def test_a_cooperative_launch_of_clusters_takes_all_that_fit(clustered):
    declared = "__cluster_dims__(4, 2, 1)"
    ended = clustered(declared, cooperative=True)
    assert ended["error"] is None
    wide, high, _ = user_row(ended)["grid"]
    assert high == 2 and values(ended, "count") == [2 * wide, 14 * wide]
    too_many = clustered(declared, cooperative=True, grid=[wide + 4, 2])
    assert f"at most {2 * wide} fit" in failure(too_many, "bad_launch")


def test_a_managed_variable_works_as_a_plain_one(gpu):
    source = "__managed__ int n = 4; __global__ void k(int *y) { *y = ++n; }"
    outputs = {"y": {"dtype": "int32", "shape": []}}
    job = cuda(source, grid=1, block=1, args=["y"], outputs=outputs, iterations=2)
    assert [values(gpu.run(job), "y") for _ in range(2)] == [6, 6]


def test_code_for_another_card_is_refused(gpu):
    other = "sm_80" if gpu.workers()[0]["gpu"]["arch"] == "sm_75" else "sm_75"
    assert "leave 'arch' out" in failure(gpu.finish(scale(arch=other)), "bad_launch")


def test_printf_is_the_log_within_its_limit(gpu):
    source = f'__global__ void k() {{ int unused; {INDEX} printf("é %d%c\\n", i, i ? 46 : 0); }}'
    log = gpu.run(cuda(source, grid=1, block=2))["log"]
    assert "unused" in log and log.endswith("é 0?\né 1.\n")
    flood = gpu.run(cuda(source, grid=100, iterations=20))["log"]
    assert 127 << 10 < len(flood.encode()) < 129 << 10 and flood.endswith("128 KiB]\n")
    assert gpu.run(scale())["log"] == ""


def compared(service, got, want, **expect):
    source = "__global__ void k() {}"
    inputs = {"x": service.upload(np.asarray(got)), "want": service.upload(np.asarray(want))}
    expect = {"y": {"input": "want", "on_mismatch": "report", **expect}}
    job = service.run(cuda(source, inputs, grid=1, outputs={"y": {"from": "x"}}, expect=expect))
    check = job["info"]["check"]["outputs"]["y"]
    assert job["info"]["check"]["passed"] == (check["mismatches"] == 0)
    return check["mismatches"], check["max_abs_error"], check["index"]


def test_expect_follows_its_rule_to_the_edges(gpu):
    nan, inf = np.nan, np.inf
    assert compared(gpu, [nan, inf, -inf, -0.0], [nan, inf, -inf, 0.0]) == (0, 0, None)
    assert compared(gpu, [1, inf, 5], [inf, -inf, 5], rtol=1) == (2, "Infinity", 0)
    assert compared(gpu, [9, 1, 2], [1, nan, 2], atol=1e9) == (1, "NaN", 1)
    assert compared(gpu, [104, 3, 3.5], [100, 2, 2], rtol=0.25, atol=0.5) == (1, 4, 2)
    assert compared(gpu, [2**62 + 1], [2**62]) == (1, 1, 0)
    assert compared(gpu, np.uint64([2**64 - 1]), [-1])[0] == 1
    assert compared(gpu, np.float16([0.1]), [0.1])[0] == 0
    assert compared(gpu, np.float32([1.0001]), [1])[0] == 1
    assert compared(gpu, np.zeros(0), np.zeros(0)) == (0, 0, None)

    rng = np.random.default_rng(0)
    want = rng.normal(size=(1501, 999))
    got = (want + 1e-3 * rng.normal(size=want.shape)).astype("float32")
    error = abs(got - want)
    wrong = error > 2e-3 + 1e-3 * abs(want)
    assert compared(gpu, got, want, rtol=1e-3, atol=2e-3) == (
        wrong.sum(),
        pytest.approx(error.max()),
        (error * wrong).argmax(),
    )


@pytest.mark.parametrize(
    ("body", "mismatches", "error"),
    [
        ("i < 0) y[i] = a", 1000, 6),
        ("i < n) y[i] = NAN", 1000, "NaN"),
        ("i < n - 1) y[i] = a", 1, 6),
    ],
    ids=["nothing", "nan", "all_but_one"],
)
def test_expect_fails_a_kernel_that_writes(gpu, body, mismatches, error):
    gpu.run(scale())  # The right answer is now lying in the guest's memory.
    source = SCALE.replace("i < n) y[i] = a", body)
    job = gpu.finish(scale(source))
    assert f"{mismatches} of the 1000 elements of 'y'" in failure(job, "check_failed")
    said = {"mismatches": mismatches, "max_abs_error": error, "index": 1000 - mismatches}
    assert said.items() <= job["info"]["check"]["outputs"]["y"].items()
    assert user_row(job)["seconds"] > 0 and job["outputs"] == {} and gpu.job(job["id"]) == job
    expect = {"y": {"input": "want"}, "on_mismatch": "report"}
    for tolerant in (scale(source, on_mismatch="report"), scale(source, expect=expect)):
        assert not gpu.run(tolerant)["info"]["check"]["passed"]


def test_a_benchmark_starts_each_launch_alike_and_leaves_the_result_alone(gpu):
    source = f"""__global__ void k(float *x, float *y) {{
        {INDEX} assert(x[i] == 3 && y[i] == 0); y[i] += x[i]++; }}"""
    job = gpu.run(scale(source, 1 << 20, {"want": 3}, args=["x", "y"], benchmark={"launches": 7}))
    timing = job["info"]["timing"]
    assert timing["launches"] == 7 and 0 < timing["min_s"] <= timing["median_s"]
    assert timing["noise"] >= 0 and timing["bytes_per_s"] == pytest.approx(
        2**23 / timing["median_s"]
    )
    assert user_row(job)["launches"] == 1 and (gpu.output(job, "y") == 3).all()


def test_kernels_and_built_in_ops_chain(gpu):
    split = cuda(
        "__global__ void k(double *x, double *a, double *b) { *a = x[0]; *b = x[1]; x[0] = 99; }",
        {"x": {"step": "made"}},
        grid=1,
        block=1,
        args=["x", "a", "b"],
        outputs={name: {"dtype": "float64", "shape": [1]} for name in "ab"},
    )
    parts = {"x": {"step": "split", "output": "a"}, "y": {"step": "split", "output": "b"}}
    steps = [
        {"name": "made", "op": "saxpy", "inputs": {"x": [1, 2], "y": [10, 20]}},
        {"name": "split", **split},
        {"name": "sum", "op": "saxpy", "inputs": parts},
        {"op": "reduce", "inputs": {"x": {"step": "made"}}},
    ]
    job = gpu.run({"steps": steps, "keep": ["split.b", "sum.out", "out"]})
    assert {name: values(job, name) for name in job["outputs"]} == {
        "split.b": [22],
        "sum.out": [33],
        "out": 33,
    }
    assert job["info"]["steps"]["split"]["compile"]["compiler"] == "nvrtc"


def test_an_array_of_more_than_two_to_the_32_elements(gpu):
    count = (1 << 32) + 7
    if gpu.workers()[0]["gpu"]["memory_bytes"] < 2 * count:
        pytest.skip("needs a GPU with 8 GiB")
    source = "__global__ void k(char *y, size_t n) { y[n - 1] = 1; }"
    outputs = {"y": {"dtype": "int8", "shape": [count]}}
    job = cuda(
        source,
        {"want": 0},
        grid=1,
        args=["y", "$y.size"],
        outputs=outputs,
        expect={"y": {"input": "want"}},
    )
    assert f"[{count - 1}], which is 1" in failure(gpu.finish({**job, "keep": []}), "check_failed")
    narrow = cuda(source.replace("size_t", "int"), grid=1, args=["y", "$y.size"], outputs=outputs)
    assert "does not fit int32" in failure(gpu.finish(narrow), "bad_launch")


def test_the_examples_script_prints_a_report(gpu):
    env = {**os.environ, "WARPQ_URL": gpu.url, "WARPQ_TOKEN": gpu.token}
    report = subprocess.check_output([ROOT / "examples" / "run", "transpose"], env=env, text=True)
    print(report)
    assert "fast: check passed" in report and "  uncoalesced: A warp's global store" in report


def test_a_module_that_stays_loaded_carries_nothing_from_one_job_to_the_next(gpu):
    """More sources than stay loaded, each twice, and each time with other shared memory."""
    body = "extern __shared__ float s[]; s[at] = {}; __syncthreads(); *y = s[at];"
    outputs = {"y": {"dtype": "float32", "shape": []}}
    for value in [*range(10), 9, 8, 0]:
        source = f"__global__ void k(float *y, int at) {{ {body.format(value)} }}"
        for at in (0, 30000, 1):
            job = cuda(source, grid=1, block=1, args=["y", at], outputs=outputs)
            job["params"]["shared_bytes"] = 4 * at + 4
            assert gpu.run(job)["outputs"]["y"]["values"] == value

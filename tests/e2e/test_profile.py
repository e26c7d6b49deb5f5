"""Hardware counters, and the advice that is drawn from a kernel's figures."""

import numpy as np
import pytest

from harness import BIN
from reference import fill
from user_jobs import INDEX, endless, example, example_names, scale, start_user_pool, user_row

COUNT = 1 << 22
CHAIN = "float v = x[i]; for (int t = 0; t < 64; t++) v = sqrtf(v + t); y[i] = v;"
MANY = """float v[80];
    EACH v[j] = x[(i + j * 256) % n];
    for (int t = 0; t < 8; t++) EACH v[j] = __sinf(v[j] + v[(j + 7) % 80]);
    float sum = 0; EACH sum += v[j]; y[i] = sum;"""
BANKS = """__shared__ float s[256 * 33];
    for (int j = threadIdx.x; j < 256 * 33; j += 256) s[j] = j;
    __syncthreads();
    float v = 0;
    for (int j = 0; j < 32; j++) v += __sinf(((volatile float *)s)[threadIdx.x * K + j]);
    y[i] = v;"""
BRANCHES = """float v = x[i];
    if (i / K % 2) for (int t = 0; t < 99; t++) v = __sinf(v);
    else for (int t = 0; t < 99; t++) v = __log2f(v + 2);
    y[i] = v;"""
STRIDING = "for (; i < n; i += gridDim.x * blockDim.x) y[i] = x[i] + 1;"
FRAME = """float v[80] = {}; EACH v[(K + j) % 80] += __sinf(x[i] + j);
    float sum = 0; EACH sum += j * v[j]; y[i] = sum;"""


def kernel(body, k=0, x=None, **params):
    source = f"""#define EACH _Pragma("unroll") for (int j = 0; j < 80; j++)
        __global__ void k(const float *x, float *y, int n) {{
            {INDEX} if (i >= n) return; {body} }}"""
    usual = {"args": ["x", "y", "$x.size"], "expect": None, "defines": {"K": k}}
    job = scale(source, COUNT, {"x": x} if x else None, **usual, **params)
    return {**job, "keep": [], "profile": True}


def codes(row):
    return {advice["code"] for advice in row["advice"]}


TWINS = {
    "occupancy-registers": (
        kernel(MANY),
        kernel(MANY.replace("80", "16").replace("EACH", "for (int j = 0; j < 16; j++)")),
    ),
    "occupancy-shared": (kernel(CHAIN, shared_bytes=60000), kernel(CHAIN, shared_bytes=6000)),
    "occupancy-blocks": (kernel(CHAIN, block=[32]), kernel(CHAIN)),
    "spills-registers": (kernel(MANY, options=["--maxrregcount=32"]), kernel(MANY)),
    "spills-array": (kernel(FRAME, "i"), kernel(FRAME, 5)),
    "small_grid": (
        kernel(STRIDING, threads=None, grid=[4]),
        kernel(STRIDING, threads=None, grid=[1024]),
    ),
    "partial_warp": (kernel(CHAIN, block=[100]), kernel(CHAIN, block=[128])),
    "uncoalesced-load": (kernel("y[i] = x[i * K % n];", 33), kernel("y[i] = x[i * K % n];", 1)),
    "uncoalesced-store": (kernel("y[i * K % n] = x[i];", 2), kernel("y[(i + K) % n] = x[i];", 1)),
    "bank_conflicts-32": (kernel(BANKS, 32), kernel(BANKS, 33)),
    "bank_conflicts-4": (kernel(BANKS, 4), kernel(BANKS, 1)),
    "divergence": (kernel(BRANCHES, 1), kernel(BRANCHES, 32)),
}


@pytest.mark.parametrize("name", TWINS)
def test_advice_fires_on_a_flaw_and_not_on_its_mended_twin(gpu, name):
    flawed, mended = (user_row(gpu.run(job)) for job in TWINS[name])
    for row in (flawed, mended):
        print(row["seconds"], row["bandwidth_fraction"], row["counters"], row["advice"])
    assert name.split("-")[0] in codes(flawed) - codes(mended)


def test_a_job_that_waits_for_its_input_is_told_so(gpu):
    x = gpu.upload(np.ones(COUNT, "float32"))
    assert "transfer_bound" in codes(user_row(gpu.run(kernel(STRIDING, x=x))))
    assert "transfer_bound" not in codes(user_row(gpu.run(kernel(STRIDING))))
    rows = gpu.run({"op": "reduce", "inputs": {"x": x}})["metrics"]["kernels"]
    assert [codes(row) for row in rows] == [{"transfer_bound"}, set()]


def test_a_kernel_near_its_limit_gets_none_though_it_breaks_the_rules(gpu):
    source = f"""__global__ void k(const float4 *x, float4 *y, size_t n) {{
        {INDEX} if (i < n / 4) y[i] = x[i]; }}"""
    params = {"block": [250], "threads": [1 << 25], "args": ["x", "y", "$x.size"], "expect": None}
    row = user_row(gpu.run({**scale(source, 1 << 27, **params), "keep": [], "profile": True}))
    assert row["advice"] == [], row


@pytest.mark.parametrize("name", example_names())
def test_the_examples_are_right_and_teach_what_they_say(gpu, name):
    job = gpu.run(example(name))
    rows = {row["step"]: row for row in job["metrics"]["kernels"]}
    print(gpu.request("GET", f"/v1/jobs/{job['id']}?format=text").body.decode())
    assert all(job["info"]["steps"][step]["check"]["passed"] for step in ("slow", "fast"))
    lesson = "bank_conflicts" if name == "reduction" else "uncoalesced"
    assert lesson in codes(rows["slow"]) and codes(rows["fast"]) == set()
    assert name != "transpose" or codes(rows["better"]) == {"bank_conflicts"}


def test_counters_are_what_the_code_must_cause(gpu):
    plain, strided = (user_row(gpu.run(kernel("y[i] = x[i * K % n];", k))) for k in (1, 8))
    counters = plain["counters"]
    assert counters["sectors_per_request"] == pytest.approx(4, abs=0.01)
    assert strided["counters"]["sectors_per_load"] == pytest.approx(32, abs=0.01)
    assert counters["active_threads_per_warp"] == 32
    # The input would fit the cache, so this also shows that the cache was flushed.
    assert 4 * COUNT <= counters["dram_read_bytes"] < 4.2 * COUNT
    assert 0 < plain["occupancy"]["achieved"] <= plain["occupancy"]["theoretical"]
    assert 'kernel="user",kind="achieved"' in gpu.request("GET", "/metrics").body.decode()
    conflicts = user_row(gpu.run(kernel(BANKS, 32)))["counters"]["bank_conflicts"]
    assert conflicts == pytest.approx(31 * COUNT, rel=0.05)


def test_kernels_are_timed_again_after_their_counters_were_read(gpu):
    both = kernel(CHAIN, benchmark={})
    jobs = [gpu.run(job) for job in (both, both, scale())]
    for job in jobs:
        assert user_row(job)["launches"] == 1 and user_row(job)["seconds"] > 0
    assert [job["info"]["timing"]["launches"] for job in jobs[:2]] == [20, 20]


def test_every_example_is_profiled(gpu):
    for op in gpu.get("/v1/ops")["ops"]:
        plain, profiled = gpu.run(op["example"]), gpu.run({**op["example"], "profile": True})
        for name, output in plain["outputs"].items():
            assert profiled["outputs"][name]["values"] == output["values"]
        assert all(kernel["counters"] for kernel in profiled["metrics"]["kernels"]), profiled


def test_built_in_ops_are_profiled_with_the_same_results_and_launches(cluster, gpus):
    a = cluster.upload(np.random.default_rng(0).normal(size=(300, 300)).astype("float32"))
    steps = [
        {"name": "p", "op": "matmul", "inputs": {"a": a, "b": a}},
        {"name": "s", "op": "saxpy", "inputs": {"x": {"step": "p"}, "y": fill([300, 300])}},
        {"op": "reduce", "inputs": {"x": {"step": "s"}}},
    ]
    job = {"steps": steps, "gpus": gpus, "keep": ["s.out", "out"]}
    plain, profiled = cluster.run(job), cluster.run({**job, "profile": True})
    for name in job["keep"]:
        assert np.array_equal(cluster.output(plain, name), cluster.output(profiled, name))
    rows = profiled["metrics"]["kernels"]
    assert [(r["name"], r["launches"]) for r in rows] == [
        (r["name"], r["launches"]) for r in plain["metrics"]["kernels"]
    ]
    assert plain["metrics"]["unprofiled"] is None
    if cluster.backend == "cpu":
        assert "CPU" in profiled["metrics"]["unprofiled"]
        assert all(row["counters"] is None for row in rows)
        return
    assert profiled["metrics"]["unprofiled"] is None
    for name, op in {(row["name"], row["op"]) for row in rows}:
        counted = [r["counters"] is not None for r in rows if r["name"] == name]
        assert not any(counted) if name.startswith("nccl") else all(counted) or op == "matmul"
    assert {r["rank"] for r in rows if r["op"] == "matmul" and r["occupancy"]["achieved"]} == set(
        range(gpus)
    )


def test_where_counters_are_denied_the_job_succeeds_and_says_why(cuda_service):
    start_user_pool(cuda_service, 1, env={"LD_PRELOAD": str(BIN / "libdeny_counters.so")})
    job = cuda_service.run(kernel(STRIDING, threads=None, grid=[4], benchmark={}))
    row = user_row(job)
    assert "NVreg_RestrictProfilingToAdminUsers" in job["metrics"]["unprofiled"]
    assert row["counters"] is None and row["occupancy"]["achieved"] is None
    assert codes(row) == {"small_grid"} and job["info"]["timing"]["launches"] == 20


def test_a_benchmark_waits_a_while_for_a_shared_card_and_holds_up_nobody(cuda_service):
    start_user_pool(cuda_service, 3)
    timed = scale(benchmark={})
    for job_id in [cuda_service.submit(timed) for _ in range(3)]:
        assert cuda_service.wait(job_id)["state"] == "succeeded"
    spinning = cuda_service.submit(endless())
    assert cuda_service.get(f"/v1/jobs/{spinning}?wait=0.5")["state"] == "running"
    assert "shared card busy" in cuda_service.run(timed)["info"]["timing"]["unmeasured"]
    waiting = cuda_service.submit(timed)
    assert cuda_service.get(f"/v1/jobs/{waiting}?wait=0.5")["state"] == "running"
    cuda_service.run({**scale(), "timeout_s": 2})
    cuda_service.expect(200, "POST", f"/v1/jobs/{spinning}/cancel")
    assert cuda_service.wait(waiting)["info"]["timing"]["launches"] == 20

"""What NVIDIA's own tools say of warpq's kernels and figures."""

import os
import shutil
import subprocess

import numpy as np
import pytest

import graphs
import reference
from harness import BIN, MPIRUN, PATIENCE_S
from reference import fill
from user_jobs import scale


def varied_jobs():
    def product(dtype, side, **more):
        inputs = {"a": fill([side, side], dtype), "b": fill([side, side], dtype)}
        return {"op": "matmul", "inputs": inputs, "keep": [], **more}

    yield {"op": "saxpy", "inputs": {"x": fill([5000]), "y": fill([5000], pattern="normal")}}
    for how, dtype in [("sum", "float32"), ("std", "float64"), ("max", "int8"), ("std", "uint8")]:
        yield {"op": "reduce", "params": {"how": how}, "inputs": {"x": fill([1 << 22], dtype)}}
    for dtype in ("float16", "float32", "float64", "int8", "int64"):
        yield product(dtype, 1024)
    yield product("float32", 1024, params={"precision": "tf32"})
    yield product("float32", 64, gpus=2)
    yield product("float32", 4096, gpus=2)
    yield {"op": "reduce", "gpus": 2, "inputs": {"x": fill([5000])}}


def test_occupancy_is_cudas_own_and_jobs_run_where_cupti_is_taken(cuda_service):
    """The probe takes CUPTI first, and asks the driver about each kernel as it is launched."""
    service = cuda_service
    service.start_pool(2)
    measured = [service.run(job) for job in varied_jobs()]
    service.stop_pools()

    answers = service.folder / "occupancy"
    probe = {
        "CUDA_INJECTION64_PATH": str(BIN / "liboccupancy_probe.so"),
        "PROBE_OUTPUT": str(answers),
    }
    service.start_pool(2, env=probe)
    checked = set()
    for job, first in zip(varied_jobs(), measured, strict=True):
        answers.write_text("")
        again = service.run(job)
        said = {tuple(map(int, line.split())) for line in answers.read_text().splitlines()}
        for kernel in first["metrics"]["kernels"]:
            threads, occupancy = int(np.prod(kernel["block"])), kernel["occupancy"]
            same_launch = [row[2:] for row in said if row[:2] == (threads, kernel["shared_bytes"])]
            warps = occupancy["blocks_per_sm"] * -(-threads // 32)
            assert (
                occupancy["blocks_per_sm"],
                round(warps / occupancy["theoretical"]),
            ) in same_launch, kernel
            checked.add((kernel["name"], occupancy["limiter"], occupancy["theoretical"]))

        metrics = again["metrics"]
        assert [o.get("values") for o in again["outputs"].values()] == [
            o.get("values") for o in first["outputs"].values()
        ]
        assert "CUPTI" in metrics["unmeasured"]
        assert metrics["overlap"] is None and metrics["transfers"]["h2d"]["seconds"] is None
        for kernel in metrics["kernels"]:
            assert (
                kernel["seconds"]
                is kernel["bytes_per_s"]
                is kernel["occupancy"]["theoretical"]
                is None
            )
            assert kernel["bytes"] > 0
    print(*sorted(checked), sep="\n")
    assert any(name.startswith("nccl") for name, *_ in checked)
    assert len({limiter for _, limiter, _ in checked}) > 1


@pytest.fixture
def sanitizer(cuda_service):
    return shutil.which("compute-sanitizer") or pytest.skip("needs compute-sanitizer")


def test_cuda_kernels_agree_with_the_cpus_at_any_alignment(cuda_service):
    subprocess.run([BIN / "test_kernels", "cuda"], check=True, timeout=PATIENCE_S)


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_cuda_kernels_are_clean_under_compute_sanitizer(sanitizer, tool):
    """Here each array is an allocation of its own, so that one byte too far is caught."""
    command = [sanitizer, "--tool", tool, "--error-exitcode", "1", BIN / "test_kernels", "cuda"]
    subprocess.run(command, check=True, timeout=5 * PATIENCE_S)


def test_a_cuda_pool_is_clean_under_compute_sanitizer(cuda_service, sanitizer):
    service = cuda_service
    wrapper = [
        sanitizer,
        "--target-processes",
        "all",
        "--log-file",
        service.folder / "memcheck.%p",
    ]
    service.start_pool(2, "--chunk-size", "64K", wrapper=wrapper)
    x = np.random.default_rng(0).normal(size=(301, 301)).astype("float32")
    graph = graphs.power_law(2001, 9001)
    stored, source = service.upload(graph.matrix_market()), int(graph.sources[0])
    for gpus in (1, 2):
        distances = service.compute("sssp", {"source": source + 1}, gpus, graph=stored)
        assert np.array_equal(distances, graph.distances(source))
        ranks = service.compute("pagerank", {"iterations": 2, "weighted": True}, gpus, graph=stored)
        assert np.allclose(ranks, graph.ranks(2, weighted=True)[-1], 1e-5, 0)
        relaxed = service.compute("jacobi", {"iterations": 9}, gpus, grid=x)
        assert np.array_equal(relaxed, reference.jacobi(x, 9))
        assert np.array_equal(service.compute("saxpy", None, gpus, x=x, y=x), 2 * x)
        assert service.compute("reduce", {"how": "max"}, gpus, x=x) == x.max()
        assert np.allclose(service.compute("matmul", None, gpus, a=x, b=x), x @ x, atol=1e-3)
        assert np.array_equal(service.compute("sort", None, gpus, x=x.ravel()), np.sort(x, None))
        assert service.compute("scan", None, gpus, x=(x > 0).ravel().view("int8"))[-1] == np.sum(
            x > 0
        )
        blurred = service.compute("blur", {"radius": 2}, gpus, image=np.ones_like(x))
        assert np.allclose(blurred, 1)
        outputs = {"y": {"like": "x"}, "unused": {"like": "want", "combine": "sum"}}
        job = scale(
            inputs={"x": service.upload(np.full(40001, 3, "float32"))},
            outputs=outputs,
            split=["x", "y"],
        )
        assert service.run({**job, "gpus": gpus})["info"]["check"]["passed"]
    assert service.run(scale())["info"]["check"]["passed"]
    wrong = service.finish(
        scale(inputs={"want": 7}, benchmark={"launches": 2}, on_mismatch="report")
    )
    assert wrong["info"]["timing"]["median_s"] is None
    profiled = service.run({**scale(), "profile": True})
    assert "CUPTI" in profiled["metrics"]["unprofiled"]
    # It holds CUPTI, which shows that it followed the rank into the executor.
    assert "CUPTI" in service.run(next(varied_jobs()))["metrics"]["unmeasured"]
    service.stop_pools()
    logs = [path.read_text() for path in service.folder.glob("memcheck.*")]
    assert len(logs) == 2
    for log in logs:
        print(log)
        # As it starts, NCCL asks after kernels that it has not built for every card, and handles
        # the error that it gets. Nothing else may be reported.
        *reports, summary = log.split("========= \n")
        assert all("cudaErrorNoKernelImageForDevice" in r and "libnccl" in r for r in reports)
        assert f"ERROR SUMMARY: {len(reports)} error" in summary


def test_two_cuda_ranks_refuse_one_card_unless_told_to_share(cuda_service):
    command = [*MPIRUN, "-np", "2", BIN / "warpq-worker", "--state", cuda_service.state]
    env = {
        **os.environ,
        "CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0],
    }
    ended = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_S)
    assert ended.returncode != 0 and "--share-gpu" in ended.stderr


def test_auto_prefers_cuda_workers_and_cpu_can_be_asked_for(cuda_service):
    cuda_service.start_pool(1, backend="cpu")
    (worker,) = cuda_service.start_pool(1, backend="auto")
    assert worker["gpu"]["arch"].startswith("sm_") and worker["gpu"]["uuid"].startswith("GPU-")
    job = {"op": "fill", "params": {"shape": [3]}}
    assert cuda_service.run(job)["backend"] == "cuda"
    assert cuda_service.run({**job, "backend": "cpu"})["backend"] == "cpu"


def test_a_cuda_array_of_more_than_two_to_the_32_elements(cuda_service):
    (worker,) = cuda_service.start_pool(1)
    count = (1 << 32) + 1001
    if worker["gpu"]["memory_bytes"] < 4 * count:
        pytest.skip("needs a GPU with 16 GiB")
    steps = [
        {
            "name": "sum",
            "op": "saxpy",
            "inputs": {
                "x": fill([count], "uint8", "index"),
                "y": fill([count], "uint8", "constant", value=1),
            },
        },
        {"op": "reduce", "inputs": {"x": {"step": "sum"}}},
    ]
    want = (1 << 24) * sum(range(256)) + sum((i + 1) % 256 for i in range(1001))
    assert cuda_service.run({"steps": steps})["outputs"]["out"]["values"] == want

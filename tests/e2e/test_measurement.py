"""The figures in a job's reply and at /metrics."""

import json

import numpy as np
import pytest

from plain_jobs import SUM
from reference import fill
from scraping import scrape, total

GPU_ONLY = [
    "grid",
    "block",
    "registers",
    "shared_bytes",
    "local_bytes",
    "cooperative",
    "bandwidth_fraction",
    "bound",
]


def test_curl_uploads_a_gibibyte_and_two_ranks_sum_it(service):
    service.start_pool(2)
    x = np.random.default_rng(0).random(1 << 28, "float32")
    np.save(service.folder / "x.npy", x)
    data = json.loads(service.curl("/v1/data", "-T", service.folder / "x.npy"))
    request = json.dumps({"op": "reduce", "gpus": 2, "inputs": {"x": {"data": data["id"]}}})
    job = json.loads(service.curl("/v1/jobs?wait=120", "-d", request))

    assert job["outputs"]["out"]["values"] == pytest.approx(x.sum(dtype="float64"), rel=1e-13)
    assert (job["backend"], len(job["workers"])) == (service.backend, 2)
    metrics = job["metrics"]
    assert metrics["transport"] == {"cpu": "mpi", "cuda": "nccl"}[service.backend]
    halves = [k for k in metrics["kernels"] if k["name"] == "reduce"]
    assert [(k["rank"], k["bytes"], k["launches"]) for k in halves] == [
        (0, 1 << 29, 2),
        (1, 1 << 29, 2),
    ]
    samples = scrape(service)
    assert total(samples, "kernel_bandwidth_bytes_per_second", kernel="reduce") > 0
    if service.backend == "cuda":
        assert all(k["cooperative"] and 0 < k["occupancy"]["theoretical"] <= 1 for k in halves)
        assert all(k["bandwidth_fraction"] > 0 for k in halves)
        assert {k["rank"] for k in metrics["kernels"] if k["name"].startswith("nccl")} == {0, 1}
        assert metrics["transfers"]["h2d"]["bytes"] == x.nbytes
        assert total(samples, "kernel_occupancy_ratio", kernel="reduce", kind="theoretical") > 0


def test_a_kernels_figures_follow_from_its_shapes_and_its_time(cluster, gpus):
    x = cluster.upload(np.ones(300000, "float32"))
    job = cluster.run({"op": "saxpy", "gpus": gpus, "inputs": {"x": x, "y": fill([300000])}})
    kernels = [k for k in job["metrics"]["kernels"] if k["name"] == "saxpy"]
    assert [k["rank"] for k in kernels] == list(range(gpus))
    for kernel in kernels:
        assert (kernel["bytes"], kernel["flops"]) == (3600000 // gpus, 600000 // gpus)
        assert kernel["launches"] == -(-1200000 // gpus // 65536)
        assert 0 < kernel["seconds"] < job["metrics"]["run_s"]
        assert kernel["bytes_per_s"] == pytest.approx(kernel["bytes"] / kernel["seconds"])
        assert kernel["occupancy"]["achieved"] is None
        if cluster.backend == "cpu":
            assert [kernel[field] for field in GPU_ONLY] == [None] * len(GPU_ONLY)
            assert kernel["occupancy"]["theoretical"] is None
        else:
            peak = cluster.workers()[0]["gpu"]["peak_bytes_per_s"]
            assert None not in [kernel[field] for field in GPU_ONLY]
            assert kernel["bandwidth_fraction"] == pytest.approx(kernel["bytes_per_s"] / peak)
    for direction in ("h2d", "d2h"):
        moved = job["metrics"]["transfers"][direction]
        if cluster.backend == "cpu":
            assert moved == {"bytes": None, "seconds": None}
        else:
            assert moved["bytes"] == 1200000 and moved["seconds"] > 0


def test_every_op_is_credited_with_its_bytes_however_many_launches_it_takes(cluster):
    jobs = [op["example"] for op in cluster.get("/v1/ops")["ops"] if op["name"] != "cuda"]
    jobs.append({"op": "sort", "inputs": {"x": fill([1 << 20])}, "keep": []})
    for job in cluster.run_all(jobs):
        rows = [k for k in job["metrics"]["kernels"] if k["op"] == job["op"]]
        assert any(row["bytes"] and row["bytes_per_s"] for row in rows), rows


def test_a_job_names_the_roofs_of_its_card(cluster, gpus):
    view = {"width": 2048, "height": 2048, "span": 0.1, "center": [-0.1, 0], "iterations": 50}
    for precision in ("float32", "float64"):
        job = {"op": "mandelbrot", "gpus": gpus, "params": {**view, "precision": precision}}
        metrics = cluster.run({**job, "keep": []})["metrics"]
        if cluster.backend == "cpu":
            assert metrics["gpu"] is None
            return
        card = metrics["gpu"]
        assert card.items() <= cluster.workers()[0]["gpu"].items()
        assert card["peak_float32_per_s"] >= 2 * card["peak_float64_per_s"] > 1e11
        # Every pixel of this view takes all its iterations, each of seven flops or more.
        flops_per_s = 7 * 50 * 2048**2 / sum(k["seconds"] for k in metrics["kernels"])
        assert 0 < flops_per_s < card[f"peak_{precision}_per_s"]


def test_a_gang_reports_the_bytes_that_its_members_exchanged(cluster, gpus):
    job = cluster.run(
        {"op": "matmul", "gpus": gpus, "inputs": {"a": fill([90, 60]), "b": fill([60, 50])}}
    )
    peer = job["metrics"]["transfers"]["peer"]
    assert peer["bytes"] == (gpus - 1) * 60 * 50 * 4
    assert (peer["seconds"] > 0) == (job["metrics"]["transport"] is not None) == (gpus > 1)
    products = [k for k in job["metrics"]["kernels"] if k["op"] == "matmul"]
    assert sum(k["flops"] or 0 for k in products) == 2 * 90 * 60 * 50


@pytest.mark.parametrize("flags", [[], ["--no-overlap"]], ids=["at-once", "in-turns"])
def test_overlap_is_zero_only_when_the_stages_take_turns(service, flags):
    service.start_pool(1, "--chunk-size", "4M", *flags)
    x = service.upload(np.ones(1 << 25, "float32"))
    metrics = service.run({"op": "saxpy", "inputs": {"x": x, "y": x}})["metrics"]
    assert all(seconds > 0 for seconds in metrics["stages"].values())
    assert (metrics["overlap"] < 0.01) == bool(flags)
    assert (1 - metrics["overlap"]) * sum(metrics["stages"].values()) <= metrics["run_s"]


def test_the_gauges_show_the_queue_and_the_workers(service):
    """tests/product/test_counters.py has the sums over the jobs that ended."""
    service.start_pool(2)
    service.run({**SUM, "gpus": 2})
    waiting = service.submit({**SUM, "gpus": 3, "labels": {"note": "secret"}})
    samples = scrape(service)
    assert [total(samples, "jobs", state=state) for state in ("succeeded", "queued")] == [1, 1]
    assert total(samples, "workers", backend=service.backend, state="idle") == 2
    assert total(samples, "oldest_queued_seconds") > 0
    assert not {"secret", waiting} & {v for s in samples for v in s.labels.values()}


def test_the_text_report_shows_the_result_and_the_kernels(cluster):
    job = {"op": "reduce", "gpus": 2, "inputs": {"x": [1, 2, 3.5]}}
    reply = cluster.request("POST", "/v1/jobs?wait=120&format=text", job)
    text = reply.body.decode()
    assert (reply.status, reply.headers.get_content_type()) == (201, "text/plain")
    assert f"reduce succeeded on the {cluster.backend} back end, 2 ranks" in text
    assert "out: float64 [] = 6.5" in text
    assert [line.split()[1] for line in text.splitlines() if line.startswith("reduce ")] == [
        "0",
        "1",
    ]

"""Jobs of several steps, and what they keep."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import reference
from reference import fill


def chain(service, x):
    return [
        {
            "name": "sum",
            "op": "saxpy",
            "inputs": {"x": service.upload(x), "y": fill(x.shape, "float64", seed=5)},
        },
        {
            "name": "square",
            "op": "matmul",
            "inputs": {"a": {"step": "sum"}, "b": {"step": "sum", "output": "out"}},
        },
        {
            "name": "top",
            "op": "reduce",
            "params": {"how": "max"},
            "inputs": {"x": {"step": "square"}},
        },
        {"name": "twice", "op": "saxpy", "inputs": {"x": {"step": "top"}, "y": {"step": "top"}}},
    ]


def test_steps_pass_arrays_on_and_store_what_is_kept(cluster, gpus):
    x = np.random.default_rng(0).normal(size=(125, 125))
    keep = ["square.out", "out", "sum.out", "twice.out"]
    job = cluster.run({"steps": chain(cluster, x), "keep": keep, "gpus": gpus})

    total = x + reference.uniform(x.size, 5, "float64").reshape(x.shape)
    assert list(job["outputs"]) == keep
    assert_array_equal(cluster.output(job, "sum.out"), total)
    assert_allclose(cluster.output(job, "square.out"), total @ total, atol=1e-11)
    for name in ("out", "twice.out"):
        assert_allclose(cluster.output(job, name), 2 * (total @ total).max(), rtol=1e-13)
    assert job["op"] is None
    assert list(job["info"]["steps"]) == ["sum", "square", "top", "twice"]
    assert {kernel["step"] for kernel in job["metrics"]["kernels"]} == set(job["info"]["steps"])


def test_only_the_last_step_leaves_the_device(cluster, gpus):
    x = np.ones((125, 125))
    job = cluster.run({"steps": chain(cluster, x), "gpus": gpus})
    assert list(job["outputs"]) == ["out"]
    if cluster.backend == "cuda":
        assert job["metrics"]["transfers"]["h2d"]["bytes"] == x.nbytes
        assert job["metrics"]["transfers"]["d2h"]["bytes"] == 8


def test_an_empty_keep_stores_nothing(cluster):
    before = cluster.files()
    job = cluster.run({"op": "fill", "params": {"shape": [100000]}, "keep": []})
    assert job["outputs"] == {}
    assert job["metrics"]["kernels"][0]["bytes"] == 400000
    assert cluster.files() == before


def test_a_long_chain_reuses_the_memory_of_arrays_that_it_is_done_with(service):
    service.start_pool(1, "--device-memory", "4M")
    ones = fill([1 << 18], "float32", "constant", value=1)
    steps = [{"name": "s0", "op": "saxpy", "inputs": {"x": ones, "y": ones}}]
    for i in range(1, 40):
        inputs = {"x": {"step": "s0"}, "y": {"step": f"s{i - 1}"}}
        steps.append({"name": f"s{i}", "op": "saxpy", "inputs": inputs})
    assert_array_equal(service.output(service.run({"steps": steps})), np.full(1 << 18, 80))


def test_an_output_is_an_input_of_later_jobs(cluster):
    for count in (5, 50000):
        first = cluster.run({"op": "fill", "params": {"shape": [count], "value": 2}})
        assert cluster.compute("reduce", x={"data": first["outputs"]["out"]["data"]}) == 2 * count

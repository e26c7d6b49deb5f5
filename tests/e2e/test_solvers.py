"""What holds for every op that iterates."""

import numpy as np

import graphs
import reference
from reference import fill
from samples import assert_same, sample


def endless_jobs(cluster):
    forever = {"iterations": 10**12, "tolerance": 0}
    graph = cluster.upload(graphs.power_law(300, 2000).matrix_market())
    yield {"op": "jacobi", "params": forever, "inputs": {"grid": fill([100, 100])}}
    yield {"op": "pagerank", "params": forever, "inputs": {"graph": graph}}


def test_an_endless_solver_is_stopped_and_its_executors_stay(cluster, gpus):
    before = [worker["executor_pid"] for worker in cluster.settled_workers(3)]
    for job in endless_jobs(cluster):
        cluster.run({**job, "gpus": gpus, "params": {"iterations": 1}})
        ended = cluster.finish({**job, "gpus": gpus, "timeout_s": 0.3})
        assert ended["error"]["code"] == "timeout"
        job_id = cluster.submit({**job, "gpus": gpus})
        cluster.await_start(job_id)
        cluster.get(f"/v1/jobs/{job_id}?wait=0.2")
        cluster.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")
        assert cluster.wait(job_id)["state"] == "cancelled"
    assert [worker["executor_pid"] for worker in cluster.settled_workers(3)] == before


def test_a_problem_too_large_for_one_card_fits_three(service):
    service.start_pool(3, "--device-memory", "3M")
    grid = sample((600, 500), "float32")
    edges = graphs.Graph(
        100, *np.random.default_rng(0).integers(0, 100, (2, 300_000)), np.ones(300_000)
    )
    graph = service.upload(edges.matrix_market())
    for op, params, inputs, want in [
        ("jacobi", {"iterations": 5}, {"grid": service.upload(grid)}, reference.jacobi(grid, 5)),
        ("sssp", {"source": 1}, {"graph": graph}, edges.distances(0)),
    ]:
        error = service.finish({"op": op, "params": params, "inputs": inputs})["error"]
        assert error["code"] == "out_of_memory" and "more gpus" in error["message"]
        assert_same(service.compute(op, params, 3, **inputs), want)

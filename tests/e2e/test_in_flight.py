"""Several jobs in one worker's hands: their overlap, their order, and who gets the blame."""

import itertools
import os
import signal

import numpy as np
import pytest

from harness import freeze, is_alive, thaw, until
from plain_jobs import SUM
from reference import fill

COUNT = 1 << 22
SAVING = {"op": "fill", "params": {"shape": [COUNT], "dtype": "int32", "pattern": "index"}}


def computing(service, products=1):
    """Tens of milliseconds for each product, with nothing to read or to save."""
    side = 8192 if service.backend == "cuda" else 350
    square = {"op": "matmul", "inputs": {"a": {"step": "m"}, "b": {"step": "m"}}}
    steps = [{"name": "m", "op": "fill", "params": {"shape": [side, side]}}, *[square] * products]
    return {"steps": steps, "keep": []}


def meet(some, others):
    return any(a < d and c < b for (a, b), (c, d) in itertools.product(some, others))


def test_a_job_is_saved_while_the_next_one_computes(service):
    service.start_pool(1)
    service.run(computing(service))
    large = {"op": "fill", "params": {"shape": [8 * COUNT]}}
    first, second = service.run_all([large, computing(service, 3)])
    assert meet(service.spans(first, "write"), service.spans(second, "kernel"))
    assert not meet(service.spans(first, "kernel"), service.spans(second, "kernel"))


def test_a_job_is_read_while_the_one_before_computes_unless_it_is_profiled(cuda_service):
    service = cuda_service
    service.start_pool(1, "--cache-memory", "0")
    reading = {"op": "reduce", "inputs": {"x": service.upload(np.ones(COUNT))}}
    service.run_all([computing(service), reading])
    for profile in (False, True):
        first, second = service.run_all([computing(service, 9), {**reading, "profile": profile}])
        assert meet(service.spans(first, "kernel"), service.spans(second, "h2d")) != profile
        assert second["outputs"]["out"]["values"] == COUNT


def test_a_short_job_is_reported_without_waiting_for_the_long_one_behind_it(service):
    service.start_pool(1)
    service.run(computing(service))
    short, long = service.submit_all([SUM, computing(service, 250)])
    assert service.wait(short)["metrics"]["kernels"][0]["seconds"] > 0
    assert service.job(long)["state"] in ("queued", "running")
    assert service.expect(200, "POST", f"/v1/jobs/{long}/cancel")["state"] == "cancelled"
    assert service.run(SUM)["outputs"]["out"]["values"] == 6


def test_an_urgent_job_overtakes_those_that_were_only_lined_up(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    ids = service.submit_all([SAVING] * 4)
    assert [service.job(job_id)["state"] for job_id in ids] == ["running"] + ["queued"] * 3
    ids.append(service.submit({**SAVING, "priority": 1}))
    thaw(worker)
    jobs = [service.wait(job_id) for job_id in ids]
    kernels = [service.spans(job, "kernel")[0] for job in jobs]
    assert sorted(range(5), key=kernels.__getitem__) == [0, 4, 1, 2, 3]
    assert {job["attempts"] for job in jobs} == {1}
    assert all(np.array_equal(service.output(job), np.arange(COUNT)) for job in jobs)
    until(lambda: not any((service.state / "incoming").iterdir()), "scratch files to go")


@pytest.mark.parametrize("jobs", [[SAVING] * 3, [SUM] * 300], ids=["long", "thought brief"])
def test_jobs_behind_a_stuck_one_move_to_a_worker_that_is_free(service, jobs):
    (stuck,) = service.start_pool(1)
    freeze(stuck)
    first, *others = service.submit_all(jobs)
    (free,) = service.start_pool(1)
    for job in map(service.wait, others):
        assert (job["state"], job["workers"], job["attempts"]) == ("succeeded", [free["id"]], 1)
    thaw(stuck)
    assert service.wait(first)["workers"] == [stuck["id"]]


def test_cancelling_a_job_in_line_disturbs_neither_its_neighbours_nor_the_executor(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    before, cancelled, after = service.submit_all([SAVING] * 3)
    assert service.expect(200, "POST", f"/v1/jobs/{cancelled}/cancel")["attempts"] == 0
    thaw(worker)
    assert [service.wait(job_id)["state"] for job_id in (before, after)] == ["succeeded"] * 2
    assert is_alive(worker["executor_pid"])


def test_an_executor_that_dies_with_several_jobs_charges_only_one_that_kills_it_alone(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    innocent, culprit, last = service.submit_all([SUM, computing(service, 250), SUM])
    service.await_start(innocent)
    os.kill(worker["executor_pid"], signal.SIGKILL)
    assert service.wait(innocent)["attempts"] == 1

    service.await_start(culprit)
    os.kill(service.workers()[0]["executor_pid"], signal.SIGKILL)
    assert service.wait(last)["attempts"] == 1
    until(lambda: service.job(culprit)["attempts"] == 2, "the culprit's second attempt")


@pytest.mark.parametrize("memory", ["6M", "1G"])
def test_jobs_in_flight_share_the_memory_and_never_each_others_arrays(service, memory):
    service.start_pool(1, "--device-memory", memory, "--chunk-size", "256K")
    rng = np.random.default_rng(0)
    arrays = [rng.integers(0, 99, count, "int32") for count in (7, 30000, 400000, 900000)]
    stored = [service.upload(x) for x in arrays]
    picks = rng.integers(0, len(arrays), 150)
    jobs = service.run_all(
        [
            {
                "op": "saxpy",
                "params": {"alpha": i},
                "inputs": {"x": stored[p], "y": fill(arrays[p].shape, "int32", "index")},
            }
            for i, p in enumerate(picks)
        ]
    )
    for i, (p, job) in enumerate(zip(picks, jobs, strict=True)):
        assert np.array_equal(service.output(job), i * arrays[p] + np.arange(arrays[p].size))

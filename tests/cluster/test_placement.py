"""Where the daemon puts gangs. Simulated workers stand in for hosts of many GPUs; with `--hold`,
they keep each job until it is cancelled."""

import itertools
import os
import signal

import numpy as np
import pytest

from harness import Service, freeze, thaw, until
from pools import cancel
from simulation import simulated


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("placement")) as service:
        yield service


@pytest.fixture
def head(shared_daemon):
    """The daemon, with no live job."""
    yield shared_daemon
    shared_daemon.expect(200, "POST", "/v1/jobs/cancel?label=test=placement")


def job_of(gpus):
    return {"op": "fill", "params": {"shape": [7]}, "gpus": gpus, "labels": {"test": "placement"}}


def members(service, job_id):
    """Once the job runs."""
    service.await_start(job_id)
    workers = {worker["id"]: worker for worker in service.workers()}
    return [workers[name] for name in service.job(job_id)["workers"]]


def start(service, gpus):
    return members(service, service.submit(job_of(gpus)))


def await_idle(service, count):
    until(lambda: sum(w["state"] == "idle" for w in service.workers()) == count, "idle workers")


def all_reach(gang, link):
    return all(a["gpu"]["uuid"] in b["gpu"][link] for a, b in itertools.permutations(gang, 2))


def distinct(gang, field):
    return len({worker[field] for worker in gang})


def test_gangs_run_side_by_side_each_as_close_as_its_size_allows(head):
    with simulated(head, "--hold", "--nvlink", 4, "--cyclic", pools=2, hosts=3):
        gangs = {gpus: start(head, gpus) for gpus in (1, 3, 2, 4, 8, 12, 6)}
        assert distinct([w for gang in gangs.values() for w in gang], "id") == sum(gangs)
        for gpus, gang in gangs.items():
            assert distinct(gang, "pool") == 1
            assert all_reach(gang, "nvlink_peers") == (gpus <= 4)
            assert all_reach(gang, "peers") == (distinct(gang, "host") == 1) == (gpus <= 8)
        assert len(list(itertools.groupby(w["host"] for w in gangs[12]))) == 2


def test_a_waiting_gang_reserves_its_gpus_and_later_jobs_use_the_rest(head):
    with simulated(head, "--hold", hosts=2, gpus=4):
        on_host = {}
        for job_id in head.submit_all([job_of(1)] * 8):
            on_host.setdefault(members(head, job_id)[0]["host"], []).append(job_id)
        (near, near_jobs), (far, far_jobs) = on_host.items()
        cancel(head, *near_jobs[:3])
        await_idle(head, 3)

        gang, small = head.submit_all([job_of(4), job_of(1)])
        assert [head.job(j)["reason"]["code"] for j in (gang, small)] == ["workers_busy"] * 2
        cancel(head, far_jobs[0])
        assert members(head, small)[0]["host"] == far
        cancel(head, near_jobs[3])
        assert [worker["host"] for worker in members(head, gang)] == [near] * 4


def test_a_job_that_no_pool_can_hold_says_so_and_runs_when_one_comes(head):
    with simulated(head, "--hold", pools=2, gpus=4):
        large = head.submit({**job_of(6), "priority": 9})
        assert head.job(large)["reason"] == {
            "code": "pool_too_small",
            "message": "the job needs 6 gpus in one pool, and the largest cuda pool has 4",
        }
        assert distinct(start(head, 4) + start(head, 4), "pool") == 2
        with simulated(head, gpus=6) as newcomers:
            assert head.wait(large)["workers"] == [w["id"] for w in newcomers["workers"]]


def test_a_gang_whose_pool_is_lost_moves_to_another_and_loses_one_attempt(head):
    with simulated(head, "--hold", gpus=4):
        with simulated(head, "--hold", gpus=2) as doomed:
            gang = head.submit(job_of(2))
            assert distinct(members(head, gang) + doomed["workers"], "pool") == 1
        until(lambda: head.job(gang)["attempts"] == 2, "the second attempt")
        assert distinct(members(head, gang) + doomed["workers"], "pool") == 2


def test_hundreds_of_workers_end_every_job_of_a_mixed_list_once(head):
    sizes = [1, 1, 2, 1, 8, 1, 3, 1, 1, 20] * 60
    with simulated(head, "--task-ms", 2, pools=3, hosts=9) as seen:
        jobs = head.run_all([job_of(gpus) for gpus in sizes])
    pools = {worker["id"]: worker["pool"] for worker in seen["workers"]}
    for gpus, job in zip(sizes, jobs, strict=True):
        assert (len(set(job["workers"])), job["attempts"]) == (gpus, 1)
        assert len({pools[name] for name in job["workers"]}) == 1
    assert len({pools[job["workers"][0]] for job in jobs}) == 3


def test_the_simulator_counts_a_silence_that_lasts_to_its_end(head):
    with simulated(head, gpus=1) as seen:
        pass
    assert seen["longest_gap_s"] > 0


def test_real_gangs_run_side_by_side_and_report_their_own_traffic(service):
    workers = service.start_pool(4)
    a, b = np.arange(35.0).reshape(5, 7), np.arange(21.0).reshape(7, 3)
    inputs = {"a": service.upload(a), "b": service.upload(b)}
    product = {"op": "matmul", "gpus": 2, "inputs": inputs}
    freeze(workers[0])
    held_up = service.submit(product)
    ended = [service.run(product)]
    assert members(service, held_up)[0]["id"] == workers[0]["id"]
    thaw(workers[0])
    ended.append(service.wait(held_up))

    assert not set(ended[0]["workers"]) & set(ended[1]["workers"])
    for job in ended:
        assert np.array_equal(service.output(job), a @ b)
        peer = job["metrics"]["transfers"]["peer"]
        assert peer["bytes"] == b.nbytes and peer["seconds"] > 0
    for gpu in filter(None, (worker["gpu"] for worker in workers)):
        assert gpu["uuid"] not in gpu["peers"] and set(gpu["nvlink_peers"]) <= set(gpu["peers"])


def test_a_job_whose_only_worker_is_draining_says_so(daemon):
    (worker,) = daemon.start_pool(1, "--drain-for", "100")
    freeze(worker)
    start(daemon, 1)
    os.kill(worker["pid"], signal.SIGTERM)
    until(lambda: daemon.workers()[0]["state"] == "draining", "the drain")
    reason = daemon.job(daemon.submit(job_of(1)))["reason"]
    assert reason["code"] == "no_workers" and "draining" in reason["message"]
    thaw(worker)

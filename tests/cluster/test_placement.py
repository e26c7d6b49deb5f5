"""Where the daemon puts gangs. Simulated workers stand in for hosts of many GPUs, and hold each job
until it is cancelled."""

import itertools

import pytest

from harness import Service, until
from simulation import simulated


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("placement")) as service:
        yield service


@pytest.fixture
def daemon(shared_daemon):
    yield shared_daemon
    shared_daemon.expect(200, "POST", "/v1/jobs/cancel?label=test=placement")


def job_of(gpus):
    return {"op": "fill", "params": {"shape": [7]}, "gpus": gpus, "labels": {"test": "placement"}}


def members(service, job_id):
    """Once the job runs."""
    until(lambda: service.job(job_id)["state"] == "running", "the job to start")
    workers = {worker["id"]: worker for worker in service.workers()}
    return [workers[name] for name in service.job(job_id)["workers"]]


def start(service, gpus):
    return members(service, service.submit(job_of(gpus)))


def cancel(service, *job_ids):
    for job_id in job_ids:
        service.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")


def await_idle(service, count):
    until(lambda: sum(w["state"] == "idle" for w in service.workers()) == count, "idle workers")


def all_reach(gang, link):
    return all(a["gpu"]["uuid"] in b["gpu"][link] for a, b in itertools.permutations(gang, 2))


def distinct(gang, field):
    return len({worker[field] for worker in gang})


def test_gangs_run_side_by_side_each_as_close_as_its_size_allows(daemon):
    with simulated(daemon, "--hold", "--nvlink", 4, "--cyclic", pools=2, hosts=3):
        gangs = {gpus: start(daemon, gpus) for gpus in (1, 3, 2, 4, 8, 12, 6)}
        assert distinct([w for gang in gangs.values() for w in gang], "id") == sum(gangs)
        for gpus, gang in gangs.items():
            assert distinct(gang, "pool") == 1
            assert all_reach(gang, "nvlink_peers") == (gpus <= 4)
            assert all_reach(gang, "peers") == (distinct(gang, "host") == 1) == (gpus <= 8)
        assert len(list(itertools.groupby(w["host"] for w in gangs[12]))) == 2


def test_a_waiting_gang_reserves_its_gpus_and_later_jobs_use_the_rest(daemon):
    with simulated(daemon, "--hold", hosts=2, gpus=4):
        on_host = {}
        for job_id in daemon.submit_all([job_of(1)] * 8):
            on_host.setdefault(members(daemon, job_id)[0]["host"], []).append(job_id)
        (near, near_jobs), (far, far_jobs) = on_host.items()
        cancel(daemon, *near_jobs[:3])
        await_idle(daemon, 3)

        gang, small = daemon.submit_all([job_of(4), job_of(1)])
        assert [daemon.job(j)["reason"]["code"] for j in (gang, small)] == ["workers_busy"] * 2
        cancel(daemon, far_jobs[0])
        assert members(daemon, small)[0]["host"] == far
        cancel(daemon, near_jobs[3])
        assert [worker["host"] for worker in members(daemon, gang)] == [near] * 4


def test_a_job_that_no_pool_can_hold_says_so_and_runs_when_one_comes(daemon):
    with simulated(daemon, "--hold", pools=2, gpus=4):
        large = daemon.submit({**job_of(6), "priority": 9})
        assert daemon.job(large)["reason"] == {
            "code": "pool_too_small",
            "message": "the job needs 6 gpus in one pool, and the largest cuda pool has 4",
        }
        assert distinct(start(daemon, 4) + start(daemon, 4), "pool") == 2
        with simulated(daemon, gpus=6) as newcomers:
            assert daemon.wait(large)["workers"] == [w["id"] for w in newcomers["workers"]]


def test_a_gang_whose_pool_is_lost_moves_to_another_and_loses_one_attempt(daemon):
    with simulated(daemon, "--hold", gpus=4):
        with simulated(daemon, "--hold", gpus=2) as doomed:
            gang = daemon.submit(job_of(2))
            assert distinct(members(daemon, gang) + doomed["workers"], "pool") == 1
        until(lambda: daemon.job(gang)["attempts"] == 2, "the second attempt")
        assert distinct(members(daemon, gang) + doomed["workers"], "pool") == 2


def test_hundreds_of_workers_end_every_job_of_a_mixed_list_once(daemon):
    sizes = [1, 1, 2, 1, 8, 1, 3, 1, 1, 20] * 60
    with simulated(daemon, "--task-ms", 2, pools=3, hosts=9) as seen:
        jobs = daemon.run_all([job_of(gpus) for gpus in sizes])
    pools = {worker["id"]: worker["pool"] for worker in seen["workers"]}
    for gpus, job in zip(sizes, jobs, strict=True):
        assert (len(set(job["workers"])), job["attempts"]) == (gpus, 1)
        assert len({pools[name] for name in job["workers"]}) == 1
    assert len({pools[job["workers"][0]] for job in jobs}) == 3

"""Queueing, stopping and losing jobs."""

import json
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from harness import freeze, is_alive, thaw, until
from plain_jobs import SUM
from reference import fill

# Its output needs a file.
COUNT = 1 << 20
HEAVY = {
    "op": "saxpy",
    "inputs": {"x": fill([COUNT], "int32", "index"), "y": fill([COUNT], "int32", "index")},
}
GANG = {"op": "reduce", "gpus": 2, "inputs": {"x": fill([COUNT], "int32", "index")}}


def start(service, job):
    return service.await_start(service.submit(job))


def assert_heavy_succeeds(service, job_id):
    job = service.wait(job_id)
    assert job["state"] == "succeeded", job
    assert np.array_equal(service.output(job), 2 * np.arange(COUNT))
    return job


def assert_gang_succeeds(service, job_id):
    job = service.wait(job_id)
    assert job["outputs"]["out"]["values"] == COUNT * (COUNT - 1) // 2, job
    return job


def assert_no_scratch_files(service):
    until(lambda: not any((service.state / "incoming").iterdir()), "scratch files to go")


def test_higher_priority_starts_first_and_equals_keep_their_order(service):
    priorities = [0, 5, -1, 5, 9, 0]
    ids = [
        service.submit({**(HEAVY if i % 2 else SUM), "priority": p})
        for i, p in enumerate(priorities)
    ]
    assert service.job(ids[0])["reason"]["code"] == "no_workers"
    service.start_pool(1)
    starts = [service.wait(job_id)["started_at"] for job_id in ids]
    assert sorted(range(6), key=starts.__getitem__) == [4, 1, 3, 0, 5, 2]


def test_a_waiting_gang_is_not_overtaken_and_an_impossible_one_blocks_nobody(service):
    first, _ = service.start_pool(2)
    impossible = service.submit({**GANG, "gpus": 3, "priority": 9})
    elsewhere = service.submit(
        {**SUM, "backend": "cpu" if service.backend == "cuda" else "cuda", "priority": 9}
    )
    freeze(first)
    blocker = start(service, HEAVY)
    gang = service.submit(GANG)
    small = service.submit(SUM)
    reasons = [
        service.job(job_id)["reason"]["code"] for job_id in (impossible, elsewhere, gang, small)
    ]
    assert reasons == ["pool_too_small", "no_workers", "workers_busy", "workers_busy"]
    assert sorted(w["state"] for w in service.workers()) == ["busy", "idle"]
    thaw(first)
    assert_heavy_succeeds(service, blocker)
    assert assert_gang_succeeds(service, gang)["started_at"] < service.wait(small)["started_at"]


def test_a_gang_stays_within_one_pool(service):
    service.start_pool(1)
    service.start_pool(1)
    gang = service.submit(GANG)
    assert service.job(gang)["reason"]["code"] == "pool_too_small"
    pair = service.start_pool(2)
    assert assert_gang_succeeds(service, gang)["workers"] == [w["id"] for w in pair]


def test_many_jobs_of_mixed_sizes_at_once_all_get_their_own_answer(cluster):
    def one(i):
        x = fill([i + 1], "int64", "index") if i % 3 else list(range(i + 1))
        job = {"op": "reduce", "gpus": [1, 1, 1, 2, 1, 3, 2][i % 7], "inputs": {"x": x}}
        return cluster.run(job)["outputs"]["out"]["values"]

    with ThreadPoolExecutor(16) as threads:
        assert list(threads.map(one, range(200))) == [i * (i + 1) // 2 for i in range(200)]


def test_cancel_stops_queued_and_running_jobs_and_is_harmless_when_repeated(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    running = start(service, HEAVY)
    queued = service.submit(HEAVY)
    assert service.request("DELETE", f"/v1/jobs/{running}").status == 409
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(service.wait, running)
        for job_id in (queued, running, running):
            assert service.expect(200, "POST", f"/v1/jobs/{job_id}/cancel")["state"] == "cancelled"
        assert waiter.result()["state"] == "cancelled"
    after = assert_heavy_succeeds(service, service.submit(HEAVY))
    assert not is_alive(worker["executor_pid"])
    assert service.job(queued)["attempts"] == 0
    assert service.expect(200, "POST", f"/v1/jobs/{after['id']}/cancel")["state"] == "succeeded"
    assert service.request("GET", f"/v1/jobs/{running}/outputs/out").status == 409


def test_a_job_past_its_time_limit_fails_alone_and_queue_time_does_not_count(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    stuck = start(service, {**SUM, "timeout_s": 2})
    behind = service.submit({**SUM, "timeout_s": 1.9})
    job = service.wait(stuck)
    assert (job["state"], job["error"]["code"], job["attempts"]) == ("failed", "timeout", 1)
    assert "timeout_s of 2" in job["error"]["message"]
    job = service.wait(behind)
    assert (job["state"], job["attempts"]) == ("succeeded", 1)


def long_gang(service):
    """Many collectives, with seconds of work between them in all."""
    side = 8192 if service.backend == "cuda" else 400
    steps = [{"name": "a", "op": "fill", "params": {"shape": [side, side], "value": 1 / side}}]
    for i in range(200):
        inputs = {"a": {"step": "a"}, "b": {"step": steps[-1]["name"]}}
        steps.append({"name": f"p{i}", "op": "matmul", "inputs": inputs})
    return {"steps": steps, "gpus": 2}


@pytest.mark.parametrize("timeout_s", [0.3, 1.1])
def test_a_gang_stopped_amid_its_collectives_leaves_the_next_one_right(service, timeout_s):
    service.start_pool(2)
    assert_gang_succeeds(service, service.submit(GANG))
    assert (
        service.finish({**long_gang(service), "timeout_s": timeout_s})["error"]["code"] == "timeout"
    )
    a = np.arange(360000, dtype="int32").reshape(600, 600) % 7
    assert np.array_equal(service.compute("matmul", None, 2, a=a[:9], b=a), a[:9] @ a)
    assert_no_scratch_files(service)


def test_a_member_that_cannot_start_frees_the_others_before_any_collective(service):
    workers = service.start_pool(2)
    x = service.upload(np.ones(COUNT, "float32"))
    freeze(workers[1])
    job_id = start(service, {"op": "saxpy", "gpus": 2, "inputs": {"x": x, "y": x}})
    until(lambda: any((service.state / "incoming").iterdir()), "the first member to be ready")
    (service.state / "arrays" / f"{x['data']}.npy").unlink()
    thaw(workers[1])
    assert "No such file" in service.wait(job_id)["error"]["message"]
    assert_gang_succeeds(service, service.submit(GANG))
    assert service.workers()[0]["executor_pid"] == workers[0]["executor_pid"]


def test_a_job_larger_than_any_disk_fails_before_it_writes(cluster):
    job = cluster.finish({"op": "fill", "params": {"shape": [1 << 45]}})
    assert job["error"]["code"] == "disk_full" and str(1 << 47) in job["error"]["message"]


def test_cpu_ranks_share_the_hosts_memory_and_do_not_each_claim_it(daemon):
    claimed = sum(worker["memory_bytes"] for worker in daemon.start_pool(2))
    assert 0 < claimed <= os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")


def test_a_job_runs_again_when_its_executor_is_killed(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    job_id = start(service, HEAVY)
    os.kill(worker["executor_pid"], signal.SIGKILL)
    assert assert_heavy_succeeds(service, job_id)["attempts"] == 2


def test_a_gang_runs_again_when_one_members_executor_is_killed(service):
    _, second = service.start_pool(2)
    assert_gang_succeeds(service, service.submit(GANG))
    freeze(second)
    job_id = start(service, GANG)
    os.kill(second["executor_pid"], signal.SIGKILL)
    assert assert_gang_succeeds(service, job_id)["attempts"] == 2


def test_a_killed_rank_charges_only_the_job_that_it_was_running(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    ids = [service.submit(SUM) for _ in range(3)]
    os.kill(worker["pid"], signal.SIGKILL)
    until(lambda: not is_alive(worker["executor_pid"]), "the executor to follow its rank")
    service.start_pool(1)
    jobs = [service.wait(job_id) for job_id in ids]
    assert [(j["outputs"]["out"]["values"], j["attempts"]) for j in jobs] == [
        (6, 2),
        (6, 1),
        (6, 1),
    ]


def test_a_job_that_keeps_losing_workers_fails(service):
    pools = [service.start_pool(1)[0] for _ in range(3)]
    for worker in pools:
        freeze(worker)
    job_id = start(service, HEAVY)
    for attempt in (1, 2, 3):
        job = until(lambda n=attempt: (j := service.job(job_id))["attempts"] == n and j)
        os.kill(next(w["pid"] for w in pools if [w["id"]] == job["workers"]), signal.SIGKILL)
    job = service.wait(job_id)
    assert (job["state"], job["error"]["code"], job["attempts"]) == ("failed", "worker_lost", 3)


def test_a_worker_that_is_told_to_stop_hands_its_job_back_uncharged(service):
    (worker,) = service.start_pool(1)
    freeze(worker)
    job_id = start(service, HEAVY)
    service.stop_pools()
    service.start_pool(1)
    assert assert_heavy_succeeds(service, job_id)["attempts"] == 1


def test_a_frozen_rank_is_given_up_and_changes_nothing_when_it_wakes(service):
    (worker,) = service.start_pool(1)
    os.kill(worker["pid"], signal.SIGSTOP)
    job_id = start(service, HEAVY)
    (other,) = service.start_pool(1)
    job = assert_heavy_succeeds(service, job_id)
    assert job["workers"] == [other["id"]]
    os.kill(worker["pid"], signal.SIGCONT)
    service.settled_workers(2)
    assert assert_heavy_succeeds(service, job_id) == job


def test_jobs_data_and_workers_survive_a_killed_daemon(service):
    (worker,) = service.start_pool(1)
    x = service.upload(np.arange(COUNT, dtype="int32"))
    done = assert_heavy_succeeds(service, service.submit(HEAVY))
    freeze(worker)
    running = start(service, HEAVY)
    queued = service.submit({"op": "saxpy", "inputs": {"x": x, "y": x}, "labels": {"k": "v"}})
    # The start of a brief job is stored only once it has run for a while, or been listed.
    assert service.get("/v1/jobs")["counts"]["running"] == 1
    token, kept = service.token, service.files()
    for stray in ("arrays/" + "0" * 24 + ".npy", "incoming/" + "0" * 24 + "-0"):
        (service.state / stray).write_text("what a crash left")

    service.kill_daemon()
    service.start_daemon()
    assert service.token == token
    assert service.job(done["id"]) == done
    assert assert_heavy_succeeds(service, running)["attempts"] == 2
    assert assert_heavy_succeeds(service, queued)["labels"] == {"k": "v"}
    assert len(set(service.files()) - set(kept)) == 2
    assert [w["pid"] for w in service.workers()] == [worker["pid"]]


def test_every_acknowledged_job_ends_though_the_daemon_is_killed_under_load(service):
    service.start_pool(2)
    ids = []
    for _ in range(3):
        ids += [service.submit(job) for job in [HEAVY, GANG] * 8]
        service.kill_daemon()
        service.start_daemon()
    for heavy, gang in zip(ids[::2], ids[1::2], strict=True):
        assert_heavy_succeeds(service, heavy)
        assert_gang_succeeds(service, gang)
    assert len(list((service.state / "arrays").iterdir())) == 24


def test_a_damaged_input_file_fails_its_job_alone(service):
    service.start_pool(2)
    x = service.upload(np.ones(4 * COUNT, "float32"))
    os.truncate(service.state / "arrays" / f"{x['data']}.npy", 12 * COUNT)
    for job in (
        {"op": "saxpy", "inputs": {"x": x, "y": x}},
        {"op": "reduce", "inputs": {"x": x}, "gpus": 2},
    ):
        error = service.finish(job)["error"]
        assert error["code"] == "bad_input" and "cut off" in error["message"]
    assert (
        "damaged" in service.expect(500, "GET", f"/v1/data/{x['data']}/content")["error"]["message"]
    )
    assert_gang_succeeds(service, service.submit(GANG))
    assert_no_scratch_files(service)


def test_an_output_that_cannot_be_written_fails_its_job_and_leaves_nothing(service):
    # Sparse files and pinned memory count towards the limit too, so it is set well above them.
    service.start_pool(1, "--readers", "2", wrapper=["prlimit", f"--fsize={200 << 20}"])
    error = service.finish({"op": "fill", "params": {"shape": [60 << 20]}})["error"]
    assert error["code"] == "disk_full"
    assert_no_scratch_files(service)
    assert service.run(SUM)["outputs"]["out"]["values"] == 6


def test_a_job_that_the_database_has_no_room_for_does_not_sink_its_neighbours(daemon):
    daemon.kill_daemon()
    daemon.start_daemon(wrapper=["prlimit", f"--fsize={7 << 20}"])
    daemon.start_pool(1)
    huge = json.dumps(SUM).ljust(8 << 20)

    def one(i):
        if i % 3 == 0:
            return daemon.expect(507, "POST", "/v1/jobs", huge)["error"]["code"]
        job = assert_heavy_succeeds(daemon, daemon.submit(HEAVY))
        return job["state"] if job in daemon.get("/v1/jobs")["jobs"] else "unlisted"

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(one, range(24))) == ["disk_full", "succeeded", "succeeded"] * 8
    # The refused ones may have run while their rows were being written.
    until(lambda: daemon.workers()[0]["state"] == "idle", "the worker to be idle")
    listing = daemon.get("/v1/jobs")
    assert sum(listing["counts"].values()) == len(listing["jobs"]) == 16
    kept = {job["id"] for job in listing["jobs"]}
    assert all(data["job"] in kept for data in daemon.get("/v1/data")["data"])
    assert "cannot store its end" not in daemon.log.read_text()


def test_a_worker_needs_only_a_copy_of_the_access_file(daemon):
    copy = daemon.folder / "access.json"
    copy.write_bytes((daemon.state / "worker.json").read_bytes())
    daemon.start_pool(1, "--access", copy)
    assert_heavy_succeeds(daemon, daemon.submit(HEAVY))


def test_no_reply_leaves_before_what_it_promises_is_on_the_disk(daemon):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    daemon.start_pool(1)
    job = {"op": "fill", "params": {"shape": [3]}}
    trace = daemon.folder / "trace"
    calls = "trace=pwrite64,fsync,fdatasync,sendto,sendmsg,writev"
    command = ["strace", "-f", "-y", "-e", calls, "-o", trace, "-p", str(daemon.daemon.pid)]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as strace:
        if b"attached" not in strace.stderr.readline():
            pytest.skip("strace may not attach here")
        for _ in range(3):
            daemon.submit({**job, "gpus": 2})
            daemon.run(job)
            daemon.expect(201, "POST", "/v1/jobs?wait=0.01", {**job, "gpus": 2})
            daemon.expect(201, "POST", "/v1/jobs?wait=60", [job, job])
        strace.terminate()
    unsynced, written, syncs, replies = False, 0, 0, 0
    for line in trace.read_text().splitlines():
        if "warpq.db-wal" in line:
            unsynced = "pwrite64" in line
            written += unsynced
            syncs += not unsynced
        elif "201 Created" in line:
            assert not unsynced
            replies += 1
    assert replies >= 11 and written > replies
    assert syncs <= 15, "a job that is waited for needs one sync, not two"

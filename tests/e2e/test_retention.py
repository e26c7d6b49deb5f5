"""Ended jobs go by age and by size, and nothing else does."""

import os
from datetime import UTC, datetime, timedelta

import numpy as np

from folders import assert_sound, job_ids, restart, stopped, stored
from harness import npy_bytes, until
from plain_jobs import NEVER_RUNS, SUM, filling

DAY_S = 86400
MB = 10**6


def lifetime(job):
    times = [datetime.fromisoformat(job[key]) for key in ("expires_at", "finished_at")]
    return times[0] - times[1]


def is_gone(service, job_id):
    return service.request("GET", f"/v1/jobs/{job_id}").status == 404


def cancelled(service, job=SUM):
    return service.expect(200, "POST", f"/v1/jobs/{service.submit(job | NEVER_RUNS)}/cancel")


def test_a_new_folder_keeps_jobs_for_thirty_days_and_remembers_another_time(daemon):
    assert daemon.job(daemon.submit(SUM))["expires_at"] is None
    job = cancelled(daemon)
    assert lifetime(job) == timedelta(days=30)
    restart(daemon, "--keep-for", "90d")
    restart(daemon, aged_s=60 * DAY_S)
    assert lifetime(daemon.job(job["id"])) == timedelta(days=90)
    restart(daemon, "--keep-for", "0")
    restart(daemon, aged_s=3650 * DAY_S)
    assert daemon.job(job["id"])["expires_at"] is None
    restart(daemon, "--keep-for", "9d")
    until(lambda: is_gone(daemon, job["id"]), "the job to expire")


def test_a_job_goes_at_its_time_with_its_files_and_uploads_stay(daemon):
    restart(daemon, "--keep-for", "1")
    daemon.start_pool(1)
    upload = daemon.upload(np.ones(MB, "uint8"))
    files, before = until(lambda: len(daemon.files()) == 1 and daemon.files()), stored(daemon)
    fields = [("op", "sort"), ("x", npy_bytes(np.ones(50000))), ("labels", {"run": "1"})]
    job = daemon.post_form("/v1/jobs?wait=60", fields).json
    daemon.run({"op": "sssp", "params": {"source": 0}, "inputs": {"graph": [[0, 1]]}})
    daemon.run({"op": "reduce", "inputs": {"x": upload}})
    until(lambda: is_gone(daemon, job["id"]), "the job to expire")
    assert datetime.now(UTC) >= datetime.fromisoformat(job["expires_at"])
    until(lambda: daemon.files() == files and not job_ids(daemon), "all jobs and files to go")
    daemon.expect(404, "GET", f"/v1/data/{job['outputs']['out']['data']}")
    assert stored(daemon) == before
    assert not any(daemon.get("/v1/jobs?label=run=1")["counts"].values())


def test_what_a_live_job_needs_outlasts_its_time(daemon):
    daemon.start_pool(1)
    by_job, by_data, unneeded = (daemon.run(filling(MB, value)) for value in (1, 2, 3))
    inputs = [{"job": by_job["id"]}, {"data": by_data["outputs"]["out"]["data"]}]
    readers = daemon.submit_all([{"op": "reduce", "gpus": 2, "inputs": {"x": x}} for x in inputs])
    daemon.stop_pools()
    restart(daemon, "--keep-bytes", "1", aged_s=31 * DAY_S)
    until(lambda: is_gone(daemon, unneeded["id"]), "the job that nothing needs to expire")
    assert job_ids(daemon) == [by_job["id"], by_data["id"], *readers]
    restart(daemon, "--keep-bytes", "0")
    daemon.start_pool(2)
    assert [daemon.wait(r)["outputs"]["out"]["values"] for r in readers] == [MB, 2 * MB]
    until(lambda: job_ids(daemon) == readers and not daemon.files(), "the inputs to expire")


def test_size_takes_the_oldest_jobs_of_those_who_hold_most(daemon):
    ann, bob, cy = (daemon.user(name) for name in ("ann", "bob", "cy"))
    daemon.start_pool(1)
    modest = [ann.run(filling(MB))["id"]]
    greedy = [bob.run(filling(MB))["id"] for _ in range(7)]
    pushed_out = cy.run(SUM)["id"]
    upload = cy.upload(np.ones(20 * MB, "uint8"))
    daemon.stop_pools()
    # That leaves 4.5 MB each for bob and cy.
    restart(daemon, "--keep-bytes", str(10 * MB), aged_s=60)
    until(lambda: is_gone(daemon, pushed_out), "the last user's job to go")
    assert job_ids(daemon) == modest + greedy[3:]
    cy.get(f"/v1/data/{upload['data']}")
    assert_sound(daemon)


def test_a_result_over_the_size_can_be_fetched_and_goes_after_its_grace(daemon):
    restart(daemon, "--keep-bytes", "1K")
    restart(daemon)
    daemon.start_pool(1)
    assert daemon.request("POST", "/v1/run", filling(MB, 7)).array.sum() == 7 * MB
    (job,) = daemon.get("/v1/jobs")["jobs"]
    until(lambda: is_gone(daemon, job["id"]), "the job to go")
    lasted = datetime.now(UTC) - datetime.fromisoformat(job["finished_at"])
    assert lasted >= timedelta(seconds=10)
    until(lambda: not daemon.files(), "its file to go")


def test_a_key_refuses_while_part_of_its_list_is_left_and_is_new_after_that(daemon):
    def send():
        return daemon.request("POST", "/v1/jobs", [SUM, SUM], {"Idempotency-Key": "k"})

    first = [job["id"] for job in send().json["jobs"]]
    for left in (first[1:], []):
        daemon.expect(200, "POST", f"/v1/jobs/{job_ids(daemon)[0]}/cancel")
        restart(daemon, aged_s=31 * DAY_S)
        until(lambda left=left: job_ids(daemon) == left, "the job to expire")
        reply = send()
        assert reply.status == (409 if left else 201), reply.body
        assert not left or "only 1 are left" in reply.json["error"]["message"]
    assert len(job_ids(daemon)) == 2


def test_the_database_gives_its_room_back_and_keeps_no_trace_of_expired_jobs(daemon):
    def size():
        return os.path.getsize(daemon.state / "warpq.db")

    jobs = [
        {"op": "reduce", "inputs": {"x": [1] * 400}, "labels": {"all": "1", "own": str(i)}}
        for i in range(3000)
    ]
    assert daemon.request("POST", "/v1/jobs", jobs, {"Idempotency-Key": "k"}).status == 201
    daemon.expect(200, "POST", "/v1/jobs/cancel?label=all=1")
    restart(daemon)
    assert size() > 4 * MB
    restart(daemon, aged_s=31 * DAY_S)
    until(lambda: not stored(daemon), "the jobs to expire")
    until(lambda: restart(daemon) or size() < MB / 2, "the file to shrink")
    with stopped(daemon) as database:
        for table in ("jobs", "requests", "labels", "keys", "counts WHERE key != ''"):
            assert database.execute(f"SELECT count(*) FROM {table}").fetchone() == (0,), table

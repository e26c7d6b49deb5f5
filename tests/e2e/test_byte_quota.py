"""Each user's stored bytes are counted, and held to their quota."""

import gzip
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from folders import assert_sound, job_ids, restart, stored
from harness import npy_bytes, until
from plain_jobs import NEVER_RUNS, SUM, filling
from scraping import scrape, total

QUOTA = 10**6


@pytest.fixture
def ann(daemon):
    restart(daemon, "--quota-bytes", str(QUOTA))
    return daemon.user("ann")


def array(size):
    return npy_bytes(np.zeros(size, "uint8"))


def assert_over_quota(reply):
    assert reply.status == 429, reply.body
    assert reply.json["error"]["code"] == "quota" and str(QUOTA) in reply.json["error"]["message"]
    assert int(reply.headers["Retry-After"]) > 1


def test_all_that_a_user_stores_is_counted_and_comes_off_when_it_is_deleted(daemon):
    ann = daemon.user("ann")
    daemon.start_pool(1)
    uploads = [ann.upload(np.zeros(size, "uint8"))["data"] for size in (0, 100, 100000)]
    assert stored(daemon) == {"ann": 100100 + 3 * (256 + len("[]"))}
    uploads.append(ann.expect(201, "POST", "/v1/data?as=graph", b"0 1\n1 2\n")["id"])
    for graph in ({"data": uploads[-1]}, [[0, 1]]):
        ann.run({"op": "sssp", "params": {"source": 0}, "inputs": {"graph": graph}})
    ann.post_form("/v1/jobs?wait=60", [("op", "pagerank"), ("graph", b"a b\nb a\n")])
    before = stored(daemon)["ann"]
    ann.post_form("/v1/jobs?wait=60", [("op", "sort"), ("x", array(200000))])
    assert 400000 < stored(daemon)["ann"] - before < 410000
    waiting = ann.submit(SUM | NEVER_RUNS | {"labels": {"é": "é"}})
    ann.expect(200, "POST", f"/v1/jobs/{waiting}/cancel")
    assert ann.finish({"op": "reduce", "inputs": {"x": {"job": waiting}}})["state"] == "failed"
    ann.expect(404, "POST", "/v1/jobs", [SUM, {"op": "reduce", "inputs": {"x": {"data": "0"}}}])
    daemon.run({"op": "reduce", "inputs": {"x": {"data": uploads[2]}}})

    samples = scrape(daemon)
    assert total(samples, "storage_used_bytes") == sum(stored(daemon).values())
    free = shutil.disk_usage(daemon.state).free
    assert total(samples, "storage_free_bytes") == pytest.approx(free, rel=0.1, abs=8e9)
    daemon.stop_pools()
    assert_sound(daemon)
    for path in [f"data/{id}" for id in uploads] + [f"jobs/{id}" for id in job_ids(daemon)]:
        daemon.expect(200, "DELETE", f"/v1/{path}")
    assert stored(daemon) == {}


def test_an_upload_past_the_quota_is_refused_until_there_is_room(daemon, ann):
    first = ann.upload(array(600000))
    assert_over_quota(ann.request("POST", "/v1/data", array(600000)))
    assert_over_quota(ann.post_form("/v1/jobs", [("op", "reduce"), ("x", array(600000))]))
    until(lambda: len(daemon.files()) == 1, "the refused files to go")
    assert stored(daemon) == {"ann": 600258} and not job_ids(daemon)
    daemon.user("bob").upload(array(600000))
    ann.expect(200, "DELETE", f"/v1/data/{first['data']}")
    ann.upload(array(600000))
    daemon.expect(200, "PUT", "/v1/users/ann/quota", {"stored_bytes": 0})
    ann.upload(array(600000))


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "packed"])
def test_uploads_at_once_do_not_add_up_past_the_quota(daemon, ann, pack):
    body = pack(array(300000))
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda _: ann.request("POST", "/v1/data", body), range(8)))
    made = [reply for reply in replies if reply.status == 201]
    assert 1 <= len(made) <= 3 and {reply.status for reply in replies} == {201, 429}
    assert stored(daemon) == {"ann": len(made) * 300258}


def test_a_file_counts_for_what_it_becomes(daemon, ann):
    assert_over_quota(ann.request("POST", "/v1/data", gzip.compress(array(50 * QUOTA))))
    assert_over_quota(ann.request("POST", "/v1/data?dtype=float64", array(QUOTA // 4)))
    ann.expect(201, "POST", "/v1/data?dtype=uint8", npy_bytes(np.zeros(100000)))
    assert stored(daemon) == {"ann": 100258}


def test_live_jobs_count_for_the_outputs_that_they_promise(daemon, ann):
    def submit(job):
        return ann.request("POST", "/v1/jobs", job)

    assert_over_quota(submit(filling(1 << 45)))
    assert_over_quota(submit([filling(400000)] * 3))
    assert not job_ids(daemon) and stored(daemon) == {}
    first = ann.submit(filling(600000))
    for _ in range(2):
        assert_over_quota(submit(filling(600000)))
        assert_over_quota(submit({"op": "sort", "inputs": {"x": {"job": first}}}))
        assert_over_quota(ann.request("POST", "/v1/data", array(600000)))
        daemon.kill_daemon()
        daemon.start_daemon()
    ann.expect(200, "POST", f"/v1/jobs/{first}/cancel")
    daemon.start_pool(1)
    ann.run(filling(600000))
    assert_over_quota(submit(filling(600000)))
    ann.run(filling(300000))


def test_jobs_without_outputs_fill_the_quota_too_and_a_repeat_is_still_answered(ann):
    def send(key):
        job = {"op": "reduce", "inputs": {"x": [1] * 200000}, "keep": []}
        return ann.request("POST", "/v1/jobs", job, {"Idempotency-Key": key})

    first = send("a").json["id"]
    ann.expect(200, "POST", f"/v1/jobs/{first}/cancel")
    assert_over_quota(send("b"))
    assert send("a").json["id"] == first


def test_the_values_in_small_jobs_replies_are_foreseen(daemon, ann):
    job = {"op": "fill", "params": {"shape": [1024], "pattern": "uniform"}}
    replies = [ann.request("POST", "/v1/jobs", job) for _ in range(100)]
    assert_over_quota(replies[-1])
    daemon.start_pool(1)
    assert ann.get("/v1/jobs?wait=60&limit=1")["counts"]["succeeded"] > 20
    assert QUOTA / 2 < stored(daemon)["ann"] <= QUOTA


def test_the_conversion_of_a_path_stops_at_the_quota_or_the_largest_upload(daemon):
    (daemon.folder / "x.gz").write_bytes(gzip.compress(array(9 * QUOTA)))
    job = {"op": "reduce", "inputs": {"x": {"path": str(daemon.folder / "x.gz")}}}
    restart(daemon, "--allow-path", daemon.folder, "--quota-bytes", str(QUOTA))
    assert_over_quota(reply := daemon.request("POST", "/v1/jobs", job))
    assert "whole quota" in reply.json["error"]["message"]
    restart(daemon, "--allow-path", daemon.folder, "--max-upload", str(QUOTA))
    error = daemon.expect(201, "POST", "/v1/jobs", job)["error"]
    assert error["code"] == "bad_input" and str(QUOTA) in error["message"]
    until(lambda: not daemon.files(), "the copies to go")

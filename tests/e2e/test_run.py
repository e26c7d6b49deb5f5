"""POST /v1/run: a job in, one output's bytes out."""

import contextlib
import io
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from harness import Service, freeze, until

SAXPY = {"op": "saxpy", "params": {"alpha": 2}, "inputs": {"x": [1, 2, 3], "y": [4, 5, 6]}}
TWO_OUTPUTS = {
    "steps": [{"name": "line", **SAXPY}, {"op": "reduce", "inputs": {"x": {"step": "line"}}}],
    "keep": ["out", "line.out"],
}


def only_job(service):
    return until(lambda: service.get("/v1/jobs")["jobs"], "the job")[0]


def test_the_reply_is_the_output_and_names_its_job(cluster):
    reply = cluster.request("POST", "/v1/run", SAXPY)
    assert_array_equal(reply.array, [6.0, 9, 12], strict=True)
    assert cluster.job(reply.headers["Warpq-Job"])["outputs"]["out"]["values"] == [6, 9, 12]
    assert "Warpq-Warnings" not in reply.headers


def test_the_query_picks_the_output_and_its_format(cluster):
    assert cluster.request("POST", "/v1/run?output=out", TWO_OUTPUTS).array == 27
    line = cluster.expect(200, "POST", "/v1/run?output=line.out&format=json", TWO_OUTPUTS)
    assert line["values"] == [6, 9, 12]
    grey = {"dtype": "uint8", "shape": [300, 200], "pattern": "index"}
    job = {"op": "fill", "params": grey}
    picture = cluster.request("POST", "/v1/run?format=png", job)
    assert picture.headers["Content-Type"] == "image/png"
    assert_array_equal(Image.open(io.BytesIO(picture.body)), cluster.output(cluster.run(job)))


def test_curl_d_is_json_though_it_says_that_it_is_a_form(cluster):
    job = {**SAXPY, "labels": {"text": "a=b&c+d%20"}}
    assert json.loads(cluster.curl("/v1/jobs", "-d", json.dumps(job)))["labels"] == job["labels"]
    assert_array_equal(
        np.load(io.BytesIO(cluster.curl("/v1/run", "-d", json.dumps(job)))), [6, 9, 12]
    )


@pytest.mark.parametrize(
    ("query", "job", "cause"),
    [
        ("", [SAXPY], "not a list"),
        ("", [], "not a list"),
        ("format=pgn", SAXPY, "unknown format 'pgn'"),
        ("format=text", SAXPY, "unknown format 'text'"),
        ("format=png", {"op": "fill", "params": {"shape": [2, 2, 2, 2]}}, "[2, 2, 2, 2]"),
        ("output=outt", SAXPY, "did you mean 'out'"),
        ("", TWO_OUTPUTS, "output=line.out"),
        ("", {**SAXPY, "keep": []}, "no output"),
        ("wait=soon", SAXPY, "'soon'"),
        ("", {"op": "saxpi"}, "did you mean 'saxpy'"),
    ],
)
def test_what_could_not_be_answered_is_refused_before_it_is_queued(empty, query, job, cause):
    for headers in ({}, {"Idempotency-Key": "k"}):
        reply = empty.request("POST", f"/v1/run?{query}", job, headers)
        assert reply.status == 422 and cause in reply.json["error"]["message"]
        assert "Warpq-Job" not in reply.headers
    assert empty.get("/v1/jobs")["jobs"] == []


def test_the_end_of_the_wait_is_a_504_and_neither_that_nor_leaving_cancels(daemon):
    reply = daemon.request("POST", "/v1/run?wait=0.01", SAXPY)
    error = reply.json["error"]
    assert (reply.status, error["code"]) == (504, "wait_ended")
    assert "no worker is connected" in error["message"]
    with contextlib.closing(daemon.connect()) as connection:
        headers = {"Authorization": f"Bearer {daemon.token}"}
        connection.request("POST", "/v1/run", json.dumps(SAXPY), headers)
        until(lambda: len(daemon.get("/v1/jobs")["jobs"]) == 2, "the second job")
    daemon.start_pool(1)
    left, outwaited = daemon.get("/v1/jobs?wait=100")["jobs"]
    assert outwaited["id"] == reply.headers["Warpq-Job"]
    assert left["state"] == outwaited["state"] == "succeeded"


def test_a_cancelled_job_is_a_409(daemon):
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(daemon.request, "POST", "/v1/run", SAXPY)
        job = daemon.expect(200, "POST", f"/v1/jobs/{only_job(daemon)['id']}/cancel")
        reply = pending.result()
    assert (reply.status, reply.json["error"]["code"]) == (409, "cancelled")
    assert reply.headers["Warpq-Job"] == job["id"]


def test_a_failed_job_gives_its_error(tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files/x.npy").write_bytes(b"\x93NUMPY")
    with Service(tmp_path, daemon_flags=["--allow-path", tmp_path / "files"]) as service:
        freeze(service.start_pool(1)[0])
        for code, job in [
            ("bad_input", {"op": "reduce", "inputs": {"x": {"path": f"{tmp_path}/files/x.npy"}}}),
            ("timeout", {**SAXPY, "timeout_s": 0.05}),
        ]:
            reply = service.request("POST", "/v1/run", job)
            error = service.job(reply.headers["Warpq-Job"])["error"]
            assert (reply.status, error["code"]) == (422, code)
            assert reply.json["error"] == {**error, "field": None}


def test_a_job_that_keeps_losing_its_worker_is_a_503(daemon):
    workers = [daemon.start_pool(1)[0] for _ in range(3)]
    for worker in workers:
        freeze(worker)
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(daemon.request, "POST", "/v1/run", SAXPY)
        for attempt in (1, 2, 3):
            job = until(lambda n=attempt: (j := only_job(daemon))["attempts"] == n and j)
            os.kill(next(w["pid"] for w in workers if [w["id"]] == job["workers"]), signal.SIGKILL)
        reply = pending.result()
    assert (reply.status, reply.json["error"]["code"]) == (503, "worker_lost")
    assert reply.headers["Warpq-Job"] == job["id"]


def test_a_repeated_key_gives_the_same_jobs_output(cluster):
    def send(output, job=TWO_OUTPUTS):
        return cluster.request("POST", f"/v1/run?output={output}", job, {"Idempotency-Key": "run"})

    first, second, wrong = send("out"), send("line.out"), send("nothing")
    assert first.array == 27 and second.array.tolist() == [6, 9, 12] and wrong.status == 422
    assert len({reply.headers["Warpq-Job"] for reply in (first, second, wrong)}) == 1
    assert send("out", SAXPY).status == 409

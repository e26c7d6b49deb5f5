"""Real replies fit the document, and have nothing that it omits: `Checked` sees to each."""

import subprocess

import numpy as np
import pytest

from contract import Checked
from harness import ROOT, Service, npy_bytes
from reference import fill
from user_jobs import (
    SCALE,
    example,
    example_names,
    failure,
    faulting,
    scale,
    spinning,
    start_user_pool,
    user_row,
)

RAMP = {"op": "fill", "params": {"shape": [5], "pattern": "index"}}


@pytest.fixture(scope="module")
def api(cluster):
    return Checked(cluster)


def look_at(api, job):
    """By every route that shows a job."""
    path = f"/v1/jobs/{job['id']}"
    assert api.get(path)["state"] == job["state"]
    assert api.request("GET", f"{path}/trace").status in (200, 409)
    for name, output in job["outputs"].items():
        api.get(f"/v1/data/{output['data']}")
        if "values" in output:
            api.get(f"{path}/outputs/{name}?format=json")
    return job


def test_every_example_alone_and_in_a_gang(api, backend):
    ops = [op for op in api.get("/v1/ops")["ops"] if op["name"] != "cuda"]
    for more in ({}, {"gpus": 2}, {"profile": True}):
        for job in api.run_all([{**op["example"], **more} for op in ops]):
            assert (job["metrics"]["gpu"] is None) == (backend == "cpu")
            assert job["metrics"]["transport"] or "gpus" not in more
            if "profile" not in more:
                look_at(api, job)
    assert {worker["backend"] for worker in api.workers()} == {backend}


def test_steps_that_stream_in_a_gang(api):
    steps = [
        {"name": "sums", "op": "scan", "inputs": {"x": api.upload(np.ones(100_000))}},
        {"op": "jacobi", "inputs": {"grid": fill([64, 64])}},
    ]
    job = look_at(api, api.run({"steps": steps, "keep": ["out", "sums.out"], "gpus": 3}))
    assert job["info"]["steps"]["step1"]["iterations"] > 0


def test_downloads_in_every_format(api):
    ranks = api.run({"op": "pagerank", "inputs": {"graph": [["a", "b"], ["b", "c"]]}})
    graph = ranks["outputs"]["out"]["graph"]
    assert api.get(f"/v1/data/{graph}/vertices") == ["a", "b", "c"]
    assert api.get(f"/v1/jobs/{ranks['id']}/outputs/out?top=1")[0]["vertex"] == "c"
    assert api.request("GET", f"/v1/data/{graph}/content").status == 200
    odd = api.upload(np.array([[np.nan, np.inf], [-np.inf, 1]]))["data"]
    large = api.upload(np.array([2**64 - 1], np.uint64))["data"]
    for name in ("npy", "json", "csv", "png"):
        assert api.request("GET", f"/v1/data/{odd}/content?format={name}").status == 200
    assert api.get(f"/v1/data/{large}/content?top=1") == [{"index": 0, "value": str(2**64 - 1)}]
    for wanted, status in (("bytes=0-9", 206), ("bytes=9999-", 416)):
        headers = {"Range": wanted}
        assert api.request("GET", f"/v1/data/{odd}/content", None, headers).status == status
        assert api.request("POST", "/v1/run", RAMP, headers).status == status


def test_a_form_with_warnings(api):
    reply = api.post_form("/v1/run", [("op", "reduce"), ("x", b"a,b\n1,\n2,3\n")])
    assert reply.status == 200 and "empty" in reply.headers["Warpq-Warnings"]


def test_jobs_that_wait_or_end_badly(daemon):
    api = Checked(daemon)
    reply = api.request("POST", "/v1/run?wait=0", {**RAMP, "labels": {"a": "b"}})
    assert reply.status == 504
    reader = api.submit({"op": "reduce", "inputs": {"x": {"job": reply.headers["Warpq-Job"]}}})
    assert api.job(reader)["reason"]["code"] == "dependency"
    api.expect(409, "DELETE", f"/v1/jobs/{reader}")
    assert api.expect(200, "POST", "/v1/jobs/cancel?label=a=b") == {"cancelled": 1}
    failure(api.wait(reader), "dependency_failed")
    assert Checked(daemon.user("board", "viewer")).get("/v1/jobs?limit=1")["next"]
    api.expect(503, "GET", "/readyz")


def test_the_rarer_refusals(daemon):
    api = Checked(daemon)
    api.expect(200, "PUT", "/v1/users/admin/quota", {"jobs": 1})
    key = {"Idempotency-Key": "a"}
    assert api.request("POST", "/v1/jobs", RAMP, key).status == 201
    assert api.request("POST", "/v1/jobs", [RAMP], key).status == 409
    api.expect(429, "POST", "/v1/jobs", RAMP)
    api.expect(400, "POST", "/v1/jobs", "{")
    api.expect(405, "GET", "/v1/jobs/cancel")
    api.expect(413, "POST", "/v1/tokens", " " * 70_000)
    assert api.request("GET", "/healthz?" + "a" * 33_000).status == 414
    assert api.request("GET", "/healthz", None, {"Cookie": "a" * 33_000}).status == 431


def test_uploads_tokens_users_and_a_backup(daemon):
    api = Checked(daemon)
    array = api.expect(201, "PUT", "/v1/data/x.npy", npy_bytes(np.zeros((0, 2))))
    api.expect(201, "PUT", "/v1/data?as=graph", b"a b 1\n")
    assert api.post_form("/v1/data", [("file", b"1,2\n"), ("dtype", "int8")]).status == 201
    assert len(api.get("/v1/data")["data"]) == 3
    api.expect(200, "DELETE", f"/v1/data/{array['id']}")
    api.expect(200, "DELETE", f"/v1/tokens/{api.user('ann').token_id}")
    api.expect(201, "POST", "/v1/backup")
    for path in ("/v1/tokens", "/v1/users", "/v1/occupancy?arch=sm_90", "/healthz", "/metrics"):
        assert api.request("GET", path).status == 200


def test_the_dashboards_files(empty):
    api = Checked(empty)
    names = [path.name for path in (ROOT / "server" / "web" / "static").iterdir()]
    for path in ("/", *(f"/static/{name}" for name in names)):
        assert api.request("GET", path).status == 200


def test_a_token_of_any_role_is_told_whose_it_is(daemon):
    for role in ("viewer", "user", "admin"):
        me = Checked(daemon.user(f"a {role}", role)).get("/v1/me")
        assert me == {"user": f"a {role}", "role": role, "needs_token": True}
    for token in (None, "Bearer wrong"):
        assert daemon.request("GET", "/v1/me", None, {"Authorization": token}).status == 401


def test_without_auth_a_stranger_is_told_that_they_are_the_admin(stage):
    api = Checked(stage.daemon("--no-auth"))
    me = api.request("GET", "/v1/me", None, {"Authorization": None}).json
    assert me == {"user": "admin", "role": "admin", "needs_token": False}


@pytest.mark.parametrize(
    "archive", sorted(ROOT.glob("tests/kept/*.xz")), ids=lambda path: path.name
)
def test_what_an_earlier_release_stored(archive, tmp_path):
    subprocess.run(["tar", "-xJf", archive, "--no-same-owner", "-C", tmp_path], check=True)
    with Service(tmp_path) as service:
        api = Checked(service)
        assert [look_at(api, job) for job in api.get("/v1/jobs")["jobs"]]
        assert api.get("/v1/data")["data"]


@pytest.fixture
def launches(service, backend):
    if backend == "cpu":
        pytest.skip("users' kernels run only on the CUDA back end")
    start_user_pool(service, 2)
    return Checked(service)


def test_kernels_that_only_compile(compiler):
    api = Checked(compiler)
    (op,) = (op for op in api.get("/v1/ops")["ops"] if op["name"] == "cuda")
    assert look_at(api, api.run(op["example"]))["info"]["kernels"][0]["params"]
    assert api.run(scale(block=[33], compile_only=True))["info"]["kernels"][0]["advice"]
    failure(look_at(api, api.finish(scale(SCALE + "}", compile_only=True))), "compile_error")


def test_kernels_that_are_checked_timed_and_profiled(launches):
    api = launches
    job = look_at(api, api.run({**scale(benchmark={}, block=[33], flops=1000), "profile": True}))
    assert job["info"]["check"]["passed"] and "timing" in job["info"] and user_row(job)["advice"]
    split = scale(count=100_000, split=["x", "y"])
    assert look_at(api, api.run({**split, "gpus": 2}))["info"]["split"]["pieces"] >= 2
    for name in example_names():
        assert look_at(api, api.finish(example(name)))["info"]["steps"]
    assert any(worker["guest_pid"] for worker in api.workers())


def test_kernels_that_fail(launches):
    jobs = {
        "check_failed": scale(inputs={"want": {"values": "NaN"}}),
        "bad_launch": scale(args=["x"]),
        "kernel_fault": faulting(),
        "timeout": {**spinning(20), "timeout_s": 1},
    }
    for code, job in jobs.items():
        failure(look_at(launches, launches.finish(job)), code)
    assert launches.expect(422, "POST", "/v1/run", jobs["bad_launch"])["error"]["message"]

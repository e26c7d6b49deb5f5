"""State folders that earlier commits made open whole. See tests/kept/make."""

import hashlib
import json
import subprocess

import pytest

from folders import assert_sound, format_of, stored, users
from harness import ROOT, Service, User

ARCHIVES = sorted((ROOT / "tests" / "kept").glob("format-*.tar.xz"))


def assert_covers(now, then, where):
    """A reply may have gained members."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_covers(now[key], value, f"{where}/{key}")
    elif isinstance(then, list):
        for index, (item, its_then) in enumerate(zip(now, then, strict=True)):
            assert_covers(item, its_then, f"{where}/{index}")
    else:
        assert now == then, where


def assert_as_it_was(user, kept):
    for path, then in kept["replies"].items():
        reply = user.request("GET", path)
        assert reply.status == 200, (path, reply.body)
        if "json" in then:
            assert_covers(reply.json, then["json"], path)
        else:
            assert hashlib.sha256(reply.body).hexdigest() == then["sha256"], path
    for repeat in kept["repeats"]:
        reply = user.request("POST", "/v1/jobs", repeat["body"], {"Idempotency-Key": repeat["key"]})
        assert [job["id"] for job in reply.json["jobs"]] == repeat["ids"]


def assert_its_queue_runs(user, kept):
    for job_id, result in kept["results"].items():
        job = user.wait(job_id)
        assert (job["state"], job["expires_at"]) == ("succeeded", None), job
        assert result is None or job["outputs"]["out"]["values"] == result
    assert user.job(kept["cuda_job"])["state"] == "queued"


def delete_everything(service):
    for job in service.get("/v1/jobs")["jobs"]:
        service.expect(200, "POST", f"/v1/jobs/{job['id']}/cancel")
        service.expect(200, "DELETE", f"/v1/jobs/{job['id']}")
    for data in service.get("/v1/data")["data"]:
        service.expect(200, "DELETE", f"/v1/data/{data['id']}")


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name.split(".")[0])
def test_a_kept_folder_is_whole_and_its_queued_jobs_run(archive, tmp_path):
    subprocess.run(["tar", "-xJf", archive, "--no-same-owner", "-C", tmp_path], check=True)
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    with Service(tmp_path) as service:
        assert service.token == manifest["users"][0]["token"]
        access = service.worker_access()
        assert access["key"] == manifest["worker_key"]
        if "tokens" in manifest:
            assert_covers(service.get("/v1/tokens"), manifest["tokens"], "tokens")
            assert users(service)["ann"]["quota"]["jobs"] == manifest["ann_jobs"]
            revoked = {"Authorization": f"Bearer {manifest['revoked']}"}
            assert service.request("GET", "/v1/jobs", headers=revoked).status == 401
        owners = [
            (User(service, {"user": None, "id": None, "token": kept["token"]}), kept)
            for kept in manifest["users"]
        ]
        for user, kept in owners:
            assert_as_it_was(user, kept)
        service.start_pool(1)
        for user, kept in owners:
            assert_its_queue_runs(user, kept)
        service.stop_pools()
        assert_sound(service)
        delete_everything(service)
        assert stored(service) == {}


def test_a_folder_of_the_current_format_is_kept(empty):
    name = f"format-{format_of(empty.state)}.tar.xz"
    assert name in [archive.name for archive in ARCHIVES], "run tests/kept/make HEAD"

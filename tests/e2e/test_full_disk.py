"""The state folder on a small file system of its own, which fills."""

import gzip
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from folders import assert_sound, job_ids, stop, stored
from harness import Service, npy_bytes, until
from plain_jobs import NEVER_RUNS, SUM, filling
from scraping import scrape, total

MIB = 1 << 20
DISK_MIB = 32
ARRAY = np.arange(MIB // 4)


class OnSmallDisk(Service):
    """Its programs run in the mount namespace of `holder`. Seen from there or from here, the
    state folder has the same path."""

    def __init__(self, folder, holder):
        super().__init__(folder)
        self.enter = ["nsenter", "--target", str(holder.pid), "--mount"]
        self.disk = Path(f"/proc/{holder.pid}/root{folder}/disk")
        self.state = self.disk / "state"

    def spawn(self, command, env=None):
        return super().spawn([*self.enter, *command], env)

    def free_bytes(self):
        return shutil.disk_usage(self.disk).free

    def fill_disk(self):
        """As another program would."""
        with (
            pytest.raises(OSError, match="No space left"),
            open(self.disk / "filler", "ab", buffering=0) as file,
        ):
            for _ in range(DISK_MIB + 2):
                file.write(bytes(MIB))

    def make_room(self):
        (self.disk / "filler").unlink()

    def await_reserve(self):
        until(lambda: (self.state / "reserve").stat().st_size == 2 * MIB, "the reserve")


@pytest.fixture
def small(tmp_path):
    (tmp_path / "disk").mkdir()
    script = f'mount -t tmpfs -o size={DISK_MIB}m none "$0" && echo && exec cat'
    command = ["unshare", "--mount", "sh", "-c", script, tmp_path / "disk"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this machine cannot make mount namespaces")
        with OnSmallDisk(tmp_path, holder) as service:
            assert shutil.disk_usage(service.disk).total == DISK_MIB * MIB
            service.await_reserve()
            yield service


def assert_full(reply):
    assert (reply.status, reply.json["error"]["code"]) == (507, "disk_full"), reply.body


def assert_takes_nothing_new(service):
    before = stored(service), service.files()
    # A job may still get in on the daemon's last look at the disk, but no large one.
    assert_full(service.request("POST", "/v1/jobs", json.dumps(SUM).ljust(8 * MIB)))
    assert_full(service.request("POST", "/v1/jobs", [SUM, SUM]))
    assert_full(service.request("POST", "/v1/data", npy_bytes(ARRAY[:9])))
    assert_full(service.request("POST", "/v1/data", npy_bytes(ARRAY[:20000])))
    assert_full(service.post_form("/v1/jobs", [("op", "reduce"), ("x", npy_bytes(ARRAY[:20000]))]))
    assert_full(service.request("POST", "/v1/backup"))
    until(lambda: (stored(service), service.files()) == before, "the refused files to go")


def check_on_the_host(service):
    """SQLite resolves links, and so cannot reach a database through /proc."""
    stop(service)
    shutil.copytree(service.state, service.folder / "copy" / "state")
    with Service(service.folder / "copy") as copy:
        assert_sound(copy)


def test_a_full_disk_refuses_what_is_new_serves_the_rest_and_heals(small):
    small.start_pool(1)
    upload = small.upload(ARRAY)["data"]
    done = small.run(filling(MIB, 3))
    queued = small.submit_all([SUM | NEVER_RUNS | {"labels": {"all": "1"}}] * 1000)
    ann = small.user("ann")
    small.fill_disk()
    assert total(scrape(small), "storage_free_bytes") == 0
    assert_takes_nothing_new(small)

    assert_array_equal(small.download(f"/v1/data/{upload}/content"), ARRAY)
    assert small.output(done).sum() == 3 * MIB
    small.expect(200, "POST", f"/v1/jobs/{queued[0]}/cancel")
    assert small.expect(200, "POST", "/v1/jobs/cancel?label=all=1") == {"cancelled": 999}
    small.expect(200, "DELETE", f"/v1/tokens/{ann.token_id}")
    bob = small.user("bob")
    for job_id in queued[:100]:
        small.fill_disk()
        small.expect(200, "DELETE", f"/v1/jobs/{job_id}")

    small.make_room()
    assert bob.compute("reduce", x=ARRAY) == ARRAY.sum()
    ann.expect(401, "GET", "/v1/jobs")
    small.await_reserve()
    check_on_the_host(small)


@pytest.mark.parametrize("end", [stop, Service.kill_daemon], ids=["stopped", "killed"])
def test_the_daemon_starts_on_a_full_disk_and_its_users_can_make_room(small, end):
    uploads = [small.upload(ARRAY)["data"] for _ in range(4)]
    queued = small.submit_all([SUM | {"labels": {"all": "1"}}] * 1000)
    for _ in range(2):
        end(small)
        small.fill_disk()
        small.start_daemon()
        assert job_ids(small) == queued
    assert_takes_nothing_new(small)
    small.expect(200, "POST", "/v1/jobs/cancel?label=all=1")
    for upload in uploads[1:]:
        small.expect(200, "DELETE", f"/v1/data/{upload}")
    until(lambda: small.request("POST", "/v1/jobs", SUM).status == 201, "room for a job")
    assert_array_equal(small.download(f"/v1/data/{uploads[0]}/content"), ARRAY)
    check_on_the_host(small)


def test_jobs_end_on_a_full_disk_and_those_that_succeed_have_their_results(small):
    ids = small.submit_all([SUM, filling(MIB)] + [filling(60000, value) for value in range(100)])
    small.fill_disk()
    small.start_pool(1)
    tiny, large, *rest = (small.wait(job_id) for job_id in ids)
    assert tiny["outputs"]["out"]["values"] == 6
    assert large["error"]["code"] == "disk_full"
    assert {job["state"] for job in rest} == {"succeeded", "failed"}
    for value, job in enumerate(rest):
        if job["error"]:
            assert job["error"]["code"] == "disk_full"
        else:
            assert small.output(job).sum() == 60000 * value
    small.fill_disk()
    for job_id in ids:
        small.expect(200, "DELETE", f"/v1/jobs/{job_id}")
    assert stored(small) == {} and not small.files()


def test_uploads_stop_short_of_the_last_room(small):
    assert_full(
        small.request("POST", "/v1/data", gzip.compress(npy_bytes(np.zeros(40 * MIB // 8))))
    )
    until(lambda: small.free_bytes() > 28 * MIB, "the unpacked file to go")
    uploads = []
    while (reply := small.request("POST", "/v1/data", npy_bytes(ARRAY[:100000]))).status == 201:
        uploads.append(reply.json["id"])
    assert_full(reply)
    until(lambda: len(small.files()) == len(uploads), "the refused file to go")
    assert len(uploads) > 30 and MIB < small.free_bytes() < 3 * MIB


def test_retention_makes_room_on_a_disk_that_the_database_has_filled(small):
    job = {"op": "reduce", "inputs": {"x": [1] * 2000}, "labels": {"all": "1"}}
    while (reply := small.request("POST", "/v1/jobs", [job] * 50)).status == 201:
        pass
    assert_full(reply)
    small.fill_disk()
    assert small.expect(200, "POST", "/v1/jobs/cancel?label=all=1")["cancelled"] > 2000
    stop(small)
    os.truncate(small.state / "reserve", MIB)  # So that the start cannot take it all back.
    small.fill_disk()
    small.daemon_flags = ["--keep-for", "1"]
    small.start_daemon()
    until(lambda: small.free_bytes() > 20 * MIB, "the database to shrink")
    small.upload(np.zeros(15 * MIB, "uint8"))
    check_on_the_host(small)

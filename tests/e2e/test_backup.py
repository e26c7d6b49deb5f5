"""The commands of docs/storage.md make backups that can be restored."""

import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from folders import assert_sound, stop
from harness import PATIENCE_S, ROOT, Service, User, until
from plain_jobs import NEVER_RUNS, SUM, filling

SIZE = 100000


def follow(heading, service, copy):
    """Runs the first commands under that heading."""
    section = (ROOT / "docs" / "storage.md").read_text().split(f"### {heading}\n")[1]
    commands = section.split("```sh\n")[1].split("```")[0]
    names = {"WARPQ_STATE": str(service.state), "WARPQ_URL": getattr(service, "url", "")}
    env = {**os.environ, **names, "COPY": str(copy), "no_proxy": "*"}
    subprocess.run(["sh", "-ec", commands], env=env, check=True, timeout=PATIENCE_S)


def restored(copy):
    service = Service(copy.with_name(f"{copy.name} restored"))
    service.folder.mkdir()
    follow("Restoring", service, copy)
    return service


class Load:
    """Uploads, computes and deletes. Every array is filled with the number in its job's label."""

    def __init__(self, user):
        self.user, self.kept, self.is_over = user, [], threading.Event()

    def run(self):
        doomed = []
        for round_ in range(2000):
            if self.is_over.is_set():
                return
            value = round_ % 100
            x = self.user.upload(np.full(SIZE, value, "uint8"))
            labels = {"labels": {"value": str(value)}}
            self.kept.append(self.user.submit({"op": "sort", "inputs": {"x": x}, **labels}))
            doomed.append(self.user.run(filling(SIZE, value, **labels))["id"])
            self.user.expect(404, "POST", "/v1/jobs", [SUM, {**SUM, "inputs": {"x": {"job": "0"}}}])
            if len(doomed) > 2:
                self.user.expect(200, "DELETE", f"/v1/jobs/{doomed.pop(0)}")

    def advance(self):
        count = len(self.kept)
        until(lambda: len(self.kept) > count + 3, "the load to go on")


def assert_whole(service, token, promised):
    user = User(service, {"user": "ann", "id": None, "token": token})
    service.start_pool(1)
    jobs = user.get("/v1/jobs?limit=1000&wait=100")["jobs"]
    assert set(promised) <= {job["id"] for job in jobs}
    for job in jobs:
        assert (user.output(job) == int(job["labels"]["value"])).sum() == SIZE
    for data in user.get("/v1/data?limit=1000")["data"]:
        assert user.download(f"/v1/data/{data['id']}/content").shape == (SIZE,)
    service.stop_pools()
    assert_sound(service)


def test_a_backup_made_under_load_has_all_that_was_acknowledged(daemon):
    # So that copying the database takes long enough for the load to change it.
    ballast = {"op": "reduce", "inputs": {"x": [1]}, **NEVER_RUNS}
    for _ in range(5):
        daemon.submit(json.dumps(ballast).ljust(8 << 20))
    daemon.start_pool(1)
    load = Load(daemon.user("ann"))
    promised = {}
    with ThreadPoolExecutor(3) as threads:
        running = [threads.submit(load.run) for _ in range(3)]
        try:
            for name in ("first", "second"):
                load.advance()
                promised[daemon.folder / name] = list(load.kept)
                follow("While the daemon runs", daemon, daemon.folder / name)
        finally:
            load.is_over.set()
    for thread in running:
        thread.result()
    assert "the backup lacks" not in daemon.log.read_text()
    daemon.stop_pools()
    for copy, ids in promised.items():
        with restored(copy) as service:
            assert service.token == daemon.token
            assert_whole(service, load.user.token, ids)


def test_a_copy_of_a_stopped_daemons_folder_is_a_backup(daemon):
    ann = daemon.user("ann")
    daemon.start_pool(1)
    done = ann.run(filling(SIZE, 7, labels={"value": "7"}))["id"]
    daemon.stop_pools()
    queued = ann.submit({"op": "sort", "inputs": {"x": {"job": done}}, "labels": {"value": "7"}})
    stop(daemon)
    follow("While it is stopped", daemon, daemon.folder / "copy")
    with restored(daemon.folder / "copy") as service:
        assert_whole(service, ann.token, [done, queued])


def test_a_backup_replaces_the_last_and_tells_of_files_that_are_missing(daemon):
    daemon.user("ann").expect(403, "POST", "/v1/backup")
    deleted, lost, kept = (daemon.upload(np.zeros(SIZE, "uint8"))["data"] for _ in range(3))
    first = daemon.expect(201, "POST", "/v1/backup")
    assert (first["files"], first["missing_files"]) == (3, 0) and first["bytes"] > 3 * SIZE
    daemon.expect(200, "DELETE", f"/v1/data/{deleted}")
    (daemon.state / "arrays" / f"{lost}.npy").unlink()
    second = daemon.expect(201, "POST", "/v1/backup")
    assert (second["files"], second["missing_files"]) == (1, 1)
    assert os.listdir(f"{second['path']}/arrays") == [f"{kept}.npy"]
    assert [path.name for path in daemon.state.glob("backup*")] == ["backup"]
    assert lost in daemon.log.read_text()

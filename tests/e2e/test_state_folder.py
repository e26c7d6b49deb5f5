"""What a start sweeps, and the folders that it refuses."""

import contextlib
import os
import sqlite3
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from folders import stop
from harness import DAEMON, NO_LEAK_CHECK, PATIENCE_S, until
from plain_jobs import SUM

ARRAY = np.arange(50000)


def contents(state, pattern="**/*"):
    files = (path for path in state.glob(pattern) if path.is_file())
    return {path: (path.stat().st_mtime_ns, hash(path.read_bytes())) for path in files}


def assert_refused_untouched(service, cause, pattern="**/*"):
    before = contents(service.state, pattern)
    ended = subprocess.run(
        [DAEMON, "--state", service.state, "--listen", "127.0.0.1:0"],
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        env={**os.environ, **NO_LEAK_CHECK},
    )
    assert ended.returncode == 1 and cause in ended.stderr, ended
    assert contents(service.state, pattern) == before


def assert_serves(service, upload):
    assert_array_equal(service.download(f"/v1/data/{upload['data']}/content"), ARRAY)


@pytest.mark.parametrize("orphans", [3, 5000])
def test_a_start_sweeps_what_a_crash_has_stranded_and_nothing_else(daemon, orphans):
    upload = daemon.upload(ARRAY)
    graph = daemon.expect(201, "POST", "/v1/data?as=graph", b"0 1\n")["id"]
    daemon.kill_daemon()
    (daemon.state / "backup.new" / "arrays").mkdir(parents=True)
    stranded = [f"arrays/{i:024x}.{'npy' if i else 'graph'}" for i in range(orphans)]
    stranded += [f"incoming/{upload['data']}-0", "backup.new/arrays/a", "backup.new/warpq.db"]
    for name in [*stranded, "arrays/notes.txt"]:
        (daemon.state / name).touch()
    daemon.start_daemon()
    kept = sorted([f"{upload['data']}.npy", f"{graph}.graph", "notes.txt"])
    assert orphans > 3 or daemon.files() == kept
    later = daemon.upload(ARRAY)
    until(lambda: daemon.files() == sorted([*kept, f"{later['data']}.npy"]), "the sweep")
    assert not (daemon.state / "backup.new").exists()
    assert_serves(daemon, upload)


def test_a_second_daemon_touches_nothing(daemon):
    daemon.upload(ARRAY)
    until(lambda: (daemon.state / "reserve").stat().st_size, "the reserve")
    (daemon.state / "incoming" / f"{0:024x}-upload-0").touch()
    assert_refused_untouched(daemon, "another warpqd")


@pytest.mark.parametrize("crashed", [False, True])
def test_a_folder_from_a_later_release_is_not_touched(daemon, crashed):
    upload = daemon.upload(ARRAY)
    stop(daemon)
    path = daemon.state / "warpq.db"
    ours = path.read_bytes()
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        database.execute("PRAGMA user_version = 999")
        log = (daemon.state / "warpq.db-wal").read_bytes()
    if crashed:
        path.write_bytes(ours)
        (daemon.state / "warpq.db-wal").write_bytes(log)
    (daemon.state / "incoming" / f"{0:024x}-0").touch()
    assert_refused_untouched(daemon, "format 999, from a newer warpq")
    (daemon.state / "warpq.db-wal").unlink(missing_ok=True)
    path.write_bytes(ours)
    daemon.start_daemon()
    assert_serves(daemon, upload)


def make_blank(path):
    path.unlink()
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("VACUUM")


def zero_pages_of(name):
    def damage(path):
        with contextlib.closing(sqlite3.connect(path)) as database:
            query = "SELECT rootpage FROM sqlite_schema WHERE name = ?"
            (page,) = database.execute(query, [name]).fetchone()
        with path.open("r+b") as file:
            os.pwrite(file.fileno(), bytes(4096), (page - 1) * 4096)

    return damage


LOSSES = {
    "missing": (os.unlink, "missing or empty", "**/*"),
    "empty": (lambda path: os.truncate(path, 0), "missing or empty", "**/*"),
    "blank": (make_blank, "missing or empty", "**/*"),
    "overwritten": (lambda path: path.write_bytes(b"x" * 9000), "is damaged", "**/*"),
    "cut": (lambda path: os.truncate(path, 20480), "is damaged", "**/*"),
    "index": (zero_pages_of("sqlite_autoindex_data_1"), "is damaged", "arrays/*"),
    "requests": (zero_pages_of("requests"), "is damaged", "arrays/*"),
}


@pytest.mark.parametrize(("damage", "cause", "untouched"), LOSSES.values(), ids=LOSSES)
def test_a_folder_that_has_lost_its_database_keeps_its_arrays(daemon, damage, cause, untouched):
    upload = daemon.upload(ARRAY)
    daemon.submit(SUM)
    stop(daemon)
    path = daemon.state / "warpq.db"
    whole = path.read_bytes()
    damage(path)
    assert_refused_untouched(daemon, cause, untouched)
    path.write_bytes(whole)
    daemon.start_daemon()
    assert_serves(daemon, upload)


def test_a_log_without_its_database_is_kept(daemon):
    job_id = daemon.submit(SUM)
    daemon.kill_daemon()
    moved = (daemon.state / "warpq.db").rename(daemon.folder / "moved")
    assert_refused_untouched(daemon, "missing or empty")
    moved.rename(daemon.state / "warpq.db")
    daemon.start_daemon()
    assert daemon.job(job_id)["state"] == "queued"

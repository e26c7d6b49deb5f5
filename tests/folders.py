"""Looks into state folders, and at what a daemon says that they hold."""

import contextlib
import shutil
import sqlite3
import tempfile
from pathlib import Path

from harness import PATIENCE_S


def format_of(state):
    """From a copy, since reading a database moves its log into it."""
    with tempfile.TemporaryDirectory() as scratch:
        for path in state.glob("warpq.db*"):
            shutil.copy(path, scratch)
        with contextlib.closing(sqlite3.connect(Path(scratch, "warpq.db"))) as database:
            return database.execute("PRAGMA user_version").fetchone()[0]


def stop(service):
    service.daemon.terminate()
    assert service.daemon.wait(PATIENCE_S) == 0


@contextlib.contextmanager
def stopped(service, *flags):
    """Gives the database, and then starts the daemon with those flags."""
    stop(service)
    with contextlib.closing(sqlite3.connect(service.state / "warpq.db")) as database, database:
        yield database
    service.daemon_flags = flags
    service.start_daemon()


def restart(service, *flags, aged_s=0):
    """Its jobs then ended that much earlier."""
    with stopped(service, *flags) as database:
        database.execute("UPDATE jobs SET finished_us = finished_us - ?", [int(aged_s * 1e6)])


def users(service):
    return {user["name"]: user for user in service.get("/v1/users")["users"]}


def stored(service):
    """The bytes of each user who has any."""
    sizes = {name: user["used"]["stored_bytes"] for name, user in users(service).items()}
    return {name: size for name, size in sizes.items() if size}


def job_ids(service):
    """Oldest first."""
    return [job["id"] for job in service.get("/v1/jobs?limit=1000")["jobs"]][::-1]


def assert_sound(service):
    """The database is whole, and the running count of bytes is what counting anew gives."""
    running = stored(service)
    with stopped(service, *service.daemon_flags) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not database.execute("PRAGMA foreign_key_check").fetchall()
        database.execute("DELETE FROM holdings")
    assert stored(service) == running

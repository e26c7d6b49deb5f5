"""What a service that is at rest must not have: stray files, rows, processes or descriptors."""

import contextlib
import os
import re
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from faults.orders import FORGERY
from harness import process_tree

# Files go and processes end a little after the request or the signal that causes it.
GRACE_S = 30

# The rows that are too many once everything is deleted: all, in a table that is not named here.
# A user's totals stay, at zero.
SURPLUS_ROWS = dict.fromkeys(["secrets", "settings", "tokens", "users", "sqlite_sequence"], "0")
SURPLUS_ROWS |= {"counts": "key != '' OR count", "holdings": "bytes"}
LOG_LINE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z (?:info|warning|error) warpq[^:]*: (.*)")


def assert_none(find, what, grace_s=GRACE_S):
    deadline = time.monotonic() + grace_s
    while found := find():
        assert time.monotonic() < deadline, f"{what}: {found}"
        time.sleep(0.05)


@contextlib.contextmanager
def database_of(service):
    """A copy, taken while the daemon stands still."""
    with tempfile.TemporaryDirectory(dir=service.folder) as folder:
        service.daemon.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, service.daemon.pid, os.WSTOPPED)
        try:
            for name in ("warpq.db", "warpq.db-wal"):
                shutil.copy(service.state / name, folder)
        finally:
            service.daemon.send_signal(signal.SIGCONT)
        with contextlib.closing(sqlite3.connect(Path(folder) / "warpq.db")) as database:
            yield database


def check_database(service):
    with database_of(service) as database:
        assert (verdict := database.execute("PRAGMA integrity_check").fetchall()) == [("ok",)], (
            verdict
        )
        assert not (loose := database.execute("PRAGMA foreign_key_check").fetchall()), loose
        assert not (pins := database.execute("SELECT * FROM needs").fetchall()), f"pins: {pins}"


def check_incoming(service, grace_s=GRACE_S):
    assert_none(lambda: os.listdir(service.state / "incoming"), "left in incoming/", grace_s)


def check_arrays(service, grace_s=GRACE_S):
    with database_of(service) as database:
        known = {row[0] for row in database.execute("SELECT id FROM data WHERE bytes IS NULL")}

    def stored():
        return {path.stem for path in (service.state / "arrays").iterdir()}

    assert not known - stored(), f"missing from arrays/: {known - stored()}"
    assert_none(lambda: stored() - known, "in arrays/, but not in the catalogue", grace_s)


def check_no_rows(service):
    with database_of(service) as database:
        tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        query = "SELECT * FROM {} WHERE {} LIMIT 3"
        rows = {
            name: database.execute(query.format(name, SURPLUS_ROWS.get(name, "1"))).fetchall()
            for (name,) in tables
        }
    assert not (left := {name: some for name, some in rows.items() if some}), f"rows: {left}"


def targets_of(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield os.readlink(link)


def descriptors(pid):
    """By kind. libuv opens a spare one, on / or /dev/null, with its first stream."""
    kinds = (re.sub(r":\[\d+\]$", "", target) for target in targets_of(pid))
    return Counter(kind for kind in kinds if kind not in ("/", "/dev/null"))


def check_workers(stage, workers, new_rank_descriptors):
    """Each rank has one child of each role at most, and none of them holds a job's file."""

    def surplus():
        found = {}
        for worker in workers:
            rank, *children = process_tree(worker["pid"])
            roles = Counter(Path(f"/proc/{pid}/comm").read_text().strip() for pid in children)
            # Each child takes a socket, and a new rank has only its executor.
            more = descriptors(rank).total() - new_rank_descriptors - (len(children) - 1)
            files = [
                target
                for pid in (rank, *children)
                for target in targets_of(pid)
                if target.startswith(str(stage.service.state))
            ]
            if max(roles.values(), default=0) != 1 or more > 0 or files:
                found[rank] = roles, descriptors(rank), files
        return found

    def strays():
        roots = [stage.service.daemon.pid] + [pool.launcher.pid for pool in stage.pools]
        return stage.processes() - {pid for root in roots for pid in process_tree(root)}

    assert_none(strays, "processes of no pool that serves")
    assert_none(surplus, "ranks with too many children, descriptors or open files")


def card_mebibytes():
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(int, subprocess.check_output(query, text=True).split()))


def check_log(service, job_ids, tokens):
    """Lines of other forms are MPI's and the shell's."""
    text = service.log.read_text(errors="replace")
    assert not any(token in text for token in tokens), "a token is in the log"
    for line in text.splitlines():
        ours = LOG_LINE.fullmatch(line)
        assert FORGERY not in line or (ours and ours[1].startswith("job ")), f"forged: {line}"
        if job_ids & set(re.findall(r"[0-9a-f]{16,}", line)):
            assert ours and re.match(r"job [0-9a-f]+: ", ours[1]), f"not 'job ID: ...': {line}"

"""Whether a million jobs make any process grow, or the daemon slow to start."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from alone import run_scaled
from timing import encoded, in_turns, timed_client, wall_seconds
from usage import resident_bytes

JOBS = 1_000_000
LIST_JOBS = 1000
USERS = 4
STRETCHES = 25
WARM_STRETCHES = 5
QUEUED = 1000

# Over the 800,000 jobs that count, that is 16 bytes a job: half of malloc's smallest block.
FLAT_BYTES = 12_800_000
WANTED_START_S = 2
WANTED_LISTING_S = 0.020

TINY = {"op": "saxpy", "params": {"alpha": 2}, "inputs": {"x": [1, 2, 3], "y": [4, 5, 6]}}
TINY_RESULT = b'"values":[6.0,9.0,12.0]'
WITH_FILE = {"op": "fill", "params": {"shape": [20_000], "value": 3}}
LISTINGS = ["", "state=succeeded", "op=saxpy", "label=run=sweep"]


def run_lists(user, numbers):
    """Each has a key and a label of its own, and a job whose output is a file."""
    for number in numbers:
        labels = {"labels": {"run": "sweep", "list": str(number)}}
        body = b"[%b%b]" % ((encoded(TINY | labels) + b",") * (LIST_JOBS - 1), encoded(WITH_FILE))
        reply = user.request("POST", "/v1/jobs?wait=600", body, {"Idempotency-Key": str(number)})
        # Decoding it would take the cores that the service needs.
        assert reply.body.count(TINY_RESULT) == LIST_JOBS - 1, reply.body[:2000]
        (data_id,) = re.findall(rb'"data":"(\w+)"', reply.body[reply.body.rindex(b'"outputs"') :])
        assert (user.download(f"/v1/data/{data_id.decode()}/content") == 3).all()


def make_history(service, lists):
    """Each process's resident bytes after each stretch."""
    users = [service.user(f"user{i}") for i in range(USERS)]
    (worker,) = service.workers()
    pids = {"daemon": service.daemon.pid, "rank": worker["pid"], "executor": worker["executor_pid"]}
    sizes = {name: [] for name in pids}
    with ThreadPoolExecutor(USERS) as threads:
        for numbers in np.array_split(np.arange(lists), STRETCHES):
            list(threads.map(run_lists, users, [numbers[i::USERS] for i in range(USERS)]))
            assert service.request("GET", "/metrics").status == 200
            for name, pid in pids.items():
                sizes[name].append(resident_bytes(pid))
    assert service.workers()[0]["executor_pid"] == pids["executor"], "the executor was replaced"
    return sizes


def growth_of(sizes):
    """Of the line that fits best, from the end of the warm stretches to the last."""
    counted = sizes[WARM_STRETCHES - 1 :]
    return np.polyfit(np.linspace(0, 1, len(counted)), counted, 1)[0]


def listing_seconds(user, count):
    def timed(ask, query):
        seconds, page = ask("GET", f"/v1/jobs?{query}")
        assert len(page["jobs"]) == page["counts"]["succeeded"] == count
        return seconds

    with timed_client(user.connect(), user.token) as ask:
        return in_turns(*(lambda query=query: timed(ask, query) for query in LISTINGS))


def leave_page_cache(path):
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def restart_seconds(service, number, is_cold, on_record):
    """To stop; and from starting the program until a first listing has been answered."""
    service.submit_all([TINY] * QUEUED)
    service.daemon.send_signal(number)
    stop_s = wall_seconds(service.daemon.wait)
    for path in service.state.glob("warpq.db*") if is_cold else ():
        leave_page_cache(path)
    start = time.perf_counter()
    service.start_daemon()
    page = service.get("/v1/jobs")
    start_s = time.perf_counter() - start
    assert len(page["jobs"]) == 100 and page["counts"]["succeeded"] == on_record
    assert page["counts"]["queued"] >= QUEUED
    return stop_s, start_s


def endurance(service, scale=1):
    lists, misses = max(round(scale * JOBS / LIST_JOBS), STRETCHES), []
    service.start_pool(1, share_gpu=False)
    rare = service.user("rare")
    few = len(rare.run_all([TINY | {"labels": {"run": "sweep"}}] * 10))
    before = listing_seconds(rare, few)

    start = time.monotonic()
    sizes = make_history(service, lists)
    seconds, jobs = time.monotonic() - start, lists * LIST_JOBS
    yield f"{jobs:,} jobs of {USERS} users in {seconds:.0f} s; {service.backend}"
    yield "resident MB after each fifth of them, and the growth after the first fifth"
    for name, series in sizes.items():
        fifths = " ".join(f"{size / 1e6:7.1f}" for size in series[4::5])
        yield f"{name:9}{fifths}  {(growth := growth_of(series)) / 1e6:+6.1f}"
        misses += [f"the {name} grows: {series}"] * bool(growth >= FLAT_BYTES)

    yield f"a user lists their {few} jobs: before the history; with it"
    for query, early, late in zip(LISTINGS, before, listing_seconds(rare, few), strict=True):
        yield f"?{query:17} {early * 1e3:6.2f} ms; {late * 1e3:6.2f} ms"
        misses += [f"the listing ?{query} is slow"] * (late >= WANTED_LISTING_S)

    service.stop_pools()
    megabytes = sum(path.stat().st_size for path in service.state.glob("warpq.db*")) / 1e6
    yield f"restarts, with a database of {megabytes:,.0f} MB and {QUEUED:,} more jobs queued each"
    for number, is_cold in (signal.SIGKILL, False), (signal.SIGTERM, False), (signal.SIGKILL, True):
        stop_s, start_s = restart_seconds(service, number, is_cold, jobs + few)
        title = number.name + ", out of the page cache" * is_cold
        yield f"{title:31} stops in {stop_s:.2f} s, serves after {start_s:.2f} s"
        misses += [f"the start after {title} is slow"] * (start_s >= WANTED_START_S)
    assert not misses, misses


if __name__ == "__main__":
    run_scaled(endurance)

"""A CSV file from upload to reply, beside pandas.read_csv on the cached file. It needs no GPU."""

import ctypes
import functools
import time

import numpy as np
import pandas as pd

from alone import run_alone
from timing import timed_client, wall_seconds

SHAPE = (500_000, 10)
RUNS = 9


def samples():
    random = np.random.default_rng(0)
    yield "short decimals", "%.2f", random.integers(-99_999, 100_000, SHAPE) / 100
    yield "17-digit doubles", "%.17g", random.normal(size=SHAPE)
    yield "integers", "%d", random.integers(0, 1_000_000, SHAPE)


def cpu_seconds(pid):
    """Of all its threads, past and present, and in the kernel too."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def by_warpq(service, ask, body):
    """Also receives the file, and stores the array durably."""
    before = cpu_seconds(service.daemon.pid)
    seconds, data = ask("PUT", "/v1/data", body)
    cpu = cpu_seconds(service.daemon.pid) - before
    ask("DELETE", f"/v1/data/{data['id']}")
    return seconds, cpu


def by_pandas(path):
    before = time.process_time()
    return wall_seconds(functools.partial(pd.read_csv, path)), time.process_time() - before


def tables(service):
    path = service.folder / "table.csv"
    header = ",".join(f"x{i}" for i in range(SHAPE[1]))
    yield f"{SHAPE[0]} x {SHAPE[1]}, medians of {RUNS} in turns: warpq; pandas {pd.__version__}"
    for title, form, x in samples():
        np.savetxt(path, x, form, ",", header=header, comments="")
        body = path.read_bytes()
        assert (service.download(f"/v1/data/{service.upload(body)['data']}/content") == x).all()
        np.testing.assert_allclose(pd.read_csv(path), x, atol=1e-12)
        with timed_client(service.connect(), service.token) as ask:
            rounds = [(by_warpq(service, ask, body), by_pandas(path)) for _ in range(RUNS)]
        yield f"{title}, {len(body) / 1e6:.0f} MB"
        for clock, (ours, theirs) in zip(("wall", "CPU"), np.median(rounds, 0).T, strict=True):
            times = f"{ours * 1e3:6.0f} ms; {theirs * 1e3:6.0f} ms"
            yield f"  {clock:4} {times}: {theirs / ours:.2f} times"


if __name__ == "__main__":
    run_alone(tables)

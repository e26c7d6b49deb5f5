"""Gibibytes from the page cache, through the card, to an answer: from submission to reply."""

import contextlib
import io
import os
import statistics
import time

import cupy as cp
import numpy as np

import card
import host
from timing import encoded, in_turns, timed_client, wall_seconds
from usage import peak_bytes

COUNT = 1 << 28
GIB = 1 << 30


def random_file(service, name, seed, shape=COUNT):
    x = cp.random.default_rng(seed).random(shape, "float32").get()
    np.save(service.folder / name, x)
    os.sync()
    return x, service.folder / name


def named(path):
    return {"path": str(path)}


class Contender:
    """Times one job. Its files are touched first, so that none is found on the card."""

    def __init__(self, ask, job, check):
        self.ask, self.job, self.check = ask, job, check
        self.metrics = []

    def __call__(self):
        for source in self.job["inputs"].values():
            os.utime(source["path"])
        os.sync()
        time.sleep(0.01)  # A worker would wait out the clock's tick after a change.
        seconds, job = self.ask("POST", "/v1/jobs?wait=600", encoded(self.job))
        assert job["state"] == "succeeded", job
        assert job["metrics"]["cache"]["hits"] == 0
        self.check(job)
        self.metrics.append(job["metrics"])
        self.ask("DELETE", f"/v1/jobs/{job['id']}")
        return seconds

    def stages(self):
        def median(figure):
            return statistics.median(map(figure, self.metrics))

        names = self.metrics[0]["stages"]
        times = (f"{n[:-2]} {median(lambda m, n=n: m['stages'][n]) * 1e3:.1f}" for n in names)
        return f"overlap {median(lambda m: m['overlap']):.2f}; ms in {', '.join(times)}"


def sum_checker(want):
    def check(job):
        assert abs(job["outputs"]["out"]["values"] / want - 1) < 1e-12

    return check


@contextlib.contextmanager
def pool_and_client(service, ranks, *flags):
    service.start_pool(ranks, *flags, share_gpu=ranks > 1)
    with timed_client(service.connect(), service.token) as ask:
        yield ask
    service.stop_pools()


def stream(service):
    x, path = random_file(service, "x.npy", 0)
    want = x.sum(dtype="float64")
    job = {"op": "reduce", "inputs": {"x": named(path)}}

    def with_cupy():
        got = float(cp.asarray(np.load(path, mmap_mode="r")).sum(dtype="float64"))
        assert abs(got / want - 1) < 1e-12

    yield f"{card.name()}, reduce of 1 GiB of float32"
    with pool_and_client(service, 1) as ask:
        cold = Contender(ask, job, sum_checker(want))
        ours, peer, read, copy = in_turns(
            cold,
            lambda: wall_seconds(with_cupy),
            lambda: host.read_seconds(path),
            card.pinned_copier(GIB),
            runs=9,
        )
        yield f"not on the card {ours * 1e3:.1f} ms; {cold.stages()}"
        yield f"warm CuPy {peer * 1e3:.0f} ms: {peer / ours:.1f} times as long"
        yield f"the host's parallel read {read * 1e3:.1f} ms: {read / ours:.0%} of its rate"
        yield f"the pinned copy {copy * 1e3:.1f} ms: {copy / ours:.0%} of its rate"

        def again(source):
            body = encoded({**job, "inputs": {"x": source}})

            def run():
                seconds, ended = ask("POST", "/v1/jobs?wait=60", body)
                assert ended["metrics"]["transfers"]["h2d"]["bytes"] == 0
                cold.check(ended)
                return seconds

            ask("POST", "/v1/jobs?wait=60", body)
            return in_turns(run, runs=301)[0] * 1e3

        with path.open("rb") as file:
            upload = service.upload(file)
        yield f"resident: an upload {again(upload):.2f} ms; a path {again(named(path)):.2f} ms"

    for title, ranks, flags in [
        ("--no-overlap", 1, ["--no-overlap"]),
        ("2 ranks, one card", 2, []),
    ]:
        with pool_and_client(service, ranks, *flags) as ask:
            other = Contender(ask, {**job, "gpus": ranks}, sum_checker(want))
            yield f"{title} {in_turns(other, runs=5)[0] * 1e3:.1f} ms; {other.stages()}"


def stored_output(service, job):
    return np.load(service.state / "arrays" / f"{job['outputs']['out']['data']}.npy", mmap_mode="r")


def durable(service):
    (x, x_path), (y, y_path) = (random_file(service, f"{n}.npy", n) for n in range(2))
    want = 2 * cp.asarray(x) + cp.asarray(y)
    job = {
        "op": "saxpy",
        "params": {"alpha": 2},
        "inputs": {"x": named(x_path), "y": named(y_path)},
    }
    out = service.folder / "out.npy"

    def check(ended):
        assert (cp.asarray(stored_output(service, ended)) == want).all()

    def with_cupy():
        def save():
            a, b = (cp.asarray(np.load(path, mmap_mode="r")) for path in (x_path, y_path))
            cp.save(out, 2 * a + b)

        os.sync()
        unsynced_s.append(wall_seconds(save))
        seconds = unsynced_s[-1] + wall_seconds(os.sync)
        out.unlink()
        return seconds

    def write():
        os.sync()
        return host.durable_write_seconds(out, GIB)

    unsynced_s = []
    with pool_and_client(service, 1) as ask:
        ours = Contender(ask, job, check)
        ours_s, peer_s, disk_s = in_turns(ours, with_cupy, write, runs=3)
    unsynced = statistics.median(unsynced_s[1:])
    yield f"{card.name()}, saxpy of 2 x 1 GiB to a durable result"
    yield f"warpq {ours_s * 1e3:.0f} ms; {ours.stages()}"
    yield f"warm CuPy, not synced {unsynced * 1e3:.0f} ms: {unsynced / ours_s:.1f} times as long"
    yield f"warm CuPy, synced {peer_s * 1e3:.0f} ms: {peer_s / ours_s:.1f} times as long"
    yield f"the disk's durable write {disk_s * 1e3:.0f} ms: {disk_s / ours_s:.0%} of its rate"


def there_and_back(service, piece, pieces):
    """Uploads the piece that many times over as one array, and checks its download."""
    header = io.BytesIO()
    fields = {"descr": "<f4", "fortran_order": False, "shape": (pieces * piece.size,)}
    np.lib.format.write_array_header_1_0(header, fields)
    parts = [header.getvalue(), *[piece.data.cast("B")] * pieces]
    length = {"Content-Length": str(sum(map(len, parts)))}
    data = service.request("POST", "/v1/data", iter(parts), length).json["id"]
    with contextlib.closing(service.connect()) as connection:
        headers = {"Authorization": f"Bearer {service.token}"}
        connection.request("GET", f"/v1/data/{data}/content", headers=headers)
        reply = connection.getresponse()
        reply.read(header.tell())
        buffer, want = bytearray(piece.nbytes), piece.tobytes()
        for _ in range(pieces):
            assert reply.readinto(buffer) == len(buffer) and buffer == want
        assert reply.read() == b""
    return service.state / "arrays" / f"{data}.npy"


def capped(service):
    piece, pieces = np.random.default_rng(0).random(COUNT // 64, "float32"), 8 * 64
    path = service.folder / "x.npy"
    path.hardlink_to(there_and_back(service, piece, pieces))
    peak = peak_bytes(service.daemon.pid)
    yield f"{card.name()}; the daemon's peak through 8 GiB up and down: {peak / 1e6:.0f} MB"

    side = 16384
    a, a_path = random_file(service, "a.npy", 1, (side, side))

    def check_cast(job):
        halves = stored_output(service, job).reshape(pieces, -1)
        assert (halves[::37] == piece.astype("float16")).all()

    def check_product(job):
        want = a[::1021].astype("float64") @ a[:, ::509]
        assert np.allclose(stored_output(service, job)[::1021, ::509], want, rtol=1e-4)

    x = {"x": named(path)}
    cases = {
        "reduce of 8 GiB": (
            {"op": "reduce", "inputs": x},
            sum_checker(pieces * piece.sum(dtype="float64")),
            5,
        ),
        "matmul of 1 GiB squares": (
            {"op": "matmul", "inputs": {"a": named(a_path), "b": named(a_path)}},
            check_product,
            3,
        ),
        "cast of 8 GiB to 4": (
            {"op": "cast", "params": {"dtype": "float16"}, "inputs": x},
            check_cast,
            3,
        ),
    }
    times = []
    for flags in ([], ["--device-memory", "1G"]):
        with pool_and_client(service, 1, *flags) as ask:
            times.append(
                [
                    in_turns(Contender(ask, job, check), runs=runs)[0]
                    for job, check, runs in cases.values()
                ]
            )
    for title, free, within in zip(cases, *times, strict=True):
        both = f"{free * 1e3:5.0f} ms; within 1G {within * 1e3:5.0f} ms"
        yield f"{title:24} {both}: {free / within:.0%} of the rate"

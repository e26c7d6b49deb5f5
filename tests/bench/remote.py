"""A worker that moves its data by HTTP, beside one that sees the folder, and beside plain curl.
All is on loopback, so this shows what HTTP costs the hosts, and nothing of any network."""

import itertools
import json
import os

import numpy as np

from alone import run_alone
from harness import Service
from timing import encoded, in_turns, timed_client, wall_seconds

COUNT = 1 << 28
BRIEF_COUNT = 1 << 15


def stored(service, data_id):
    return np.load(service.state / "arrays" / f"{data_id}.npy", mmap_mode="r")


def output_is(want):
    return lambda service, out: np.array_equal(stored(service, out["data"]), want)


def job_timer(service, job, is_right):
    def run():
        with timed_client(service.connect(), service.token) as ask:
            ask("GET", "/healthz")  # So that connecting is not timed.
            seconds, ended = ask("POST", "/v1/jobs?wait=600", encoded(job))
        assert ended["state"] == "succeeded" and ended["attempts"] == 1, ended
        assert ended["metrics"]["cache"]["hits"] == 0
        assert is_right(service, ended["outputs"]["out"])
        service.expect(200, "DELETE", f"/v1/jobs/{ended['id']}")
        os.sync()
        return seconds

    return run


def curl_download(service, data_id, size):
    def fetch():
        told = service.curl(f"/v1/data/{data_id}/content", "-o", os.devnull, "-w%{size_download}")
        assert int(told) == size

    return lambda: wall_seconds(fetch)


def curl_upload(service, path, want):
    def run():
        replies = []
        seconds = wall_seconds(lambda: replies.append(service.curl("/v1/data", "-T", path)))
        data_id = json.loads(replies[0])["id"]
        assert np.array_equal(stored(service, data_id), want)
        service.expect(200, "DELETE", f"/v1/data/{data_id}")
        os.sync()
        return seconds

    return run


def jobs_on(service, path, x):
    """The large input's id; and by title, a job and a test of its output."""
    with path.open("rb") as file:
        large = service.upload(file)
    brief = service.upload(x[:BRIEF_COUNT])
    total = x.sum(dtype="int64")
    return large["data"], {
        "read: reduce of 1 GiB": (
            {"op": "reduce", "inputs": {"x": large}},
            lambda service, out: out["values"] == total,
        ),
        "write: fill of 1 GiB": (
            {"op": "fill", "params": {"shape": [COUNT], "dtype": "int32", "pattern": "index"}},
            output_is(x),
        ),
        "both: cast of 1 GiB": (
            {"op": "cast", "params": {"dtype": "uint32"}, "inputs": {"x": large}},
            output_is(x.view("uint32")),
        ),
        "both: cast of 128 KiB": (
            {"op": "cast", "params": {"dtype": "uint32"}, "inputs": {"x": brief}},
            output_is(x[:BRIEF_COUNT]),
        ),
    }


def remote(near):
    x = np.arange(COUNT, dtype="int32")
    path = near.folder / "x.npy"
    np.save(path, x)
    with Service(near.folder / "far", near.backend) as far:
        timers = {}
        for service, flags in ((near, []), (far, ["--remote-data"])):
            (worker,) = service.start_pool(1, "--cache-memory", "0", *flags)
            assert worker["remote_data"] == (service is far)
            data_id, jobs = jobs_on(service, path, x)
            for title, (job, is_right) in jobs.items():
                timers.setdefault(title, []).append(job_timer(service, job, is_right))
        os.sync()
        where = worker["gpu"]["name"] if worker["gpu"] else "the CPU back end"
        yield f"{where}, {len(os.sched_getaffinity(0))} cores, loopback; outputs are durable"
        peers = [curl_download(far, data_id, path.stat().st_size), curl_upload(far, path, x)]
        for (title, both), peer in itertools.zip_longest(timers.items(), peers):
            runs = 5 if "GiB" in title else 101
            folder_s, http_s, *curl_s = in_turns(*both, *[peer] * bool(peer), runs=runs)
            yield (
                f"{title:22} folder {folder_s * 1e3:7.1f} ms; HTTP {http_s * 1e3:7.1f} ms"
                + "".join(f"; curl alone {seconds * 1e3:7.1f} ms" for seconds in curl_s)
            )


if __name__ == "__main__":
    run_alone(remote)

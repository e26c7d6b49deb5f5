"""Whether the daemon stays quick under thousands of waiting clients, a huge upload and scrapes."""

import contextlib
import io
import json
import resource
import selectors
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np

from alone import run_scaled
from harness import PATIENCE_S, until
from probe import probing
from timing import encoded

CLIENTS = 5000
USERS = 5
UPLOAD_BYTES = 5 << 30
BLOCK_BYTES = 4 << 20
LEAST_PHASE_S = 3
WANTED_P99_S = 0.020


def tiny(i, **labels):
    return {"op": "saxpy", "inputs": {"x": [i, 2], "y": [1, 1]}, "labels": labels}


def is_tiny(result, i):
    return result["values"] == [i + 1, 3]


def waits_of(user, count):
    """Requests, each with a check of its reply. Half of them are ended by the same job."""
    own, runs, listings = (round(share * count) for share in (0.25, 0.25, 0.25))
    *ids, last = user.submit_all([tiny(i, run="a") for i in range(own + 1)])

    def job_wait(job_id, i):
        path = f"/v1/jobs/{job_id}?wait=600"
        return user, "GET", path, b"", lambda job: is_tiny(job["outputs"]["out"], i)

    def run(i):
        return user, "POST", "/v1/run?format=json", encoded(tiny(i)), lambda out: is_tiny(out, i)

    def is_whole(page):
        return (page["counts"]["succeeded"], len(page["jobs"])) == (own + 1, min(own + 1, 100))

    waits = [job_wait(job_id, i) for i, job_id in enumerate(ids)] + [run(i) for i in range(runs)]
    waits += [(user, "GET", "/v1/jobs?label=run=a&wait=600", b"", is_whole)] * listings
    return waits + [job_wait(last, own)] * (count - len(waits)), own + 1 + runs


class Crowd:
    """Each client has a connection of its own. HTTP/1.0 keeps their replies free of chunks."""

    def __init__(self):
        self.waiting = selectors.DefaultSelector()
        self.replies = []

    def join(self, user, method, path, body, check):
        address = urlsplit(user.url)
        connection = socket.create_connection((address.hostname, address.port))
        head = f"{method} {path} HTTP/1.0\r\nHost: {address.netloc}\r\n"
        head += f"Authorization: Bearer {user.token}\r\nContent-Length: {len(body)}\r\n\r\n"
        connection.sendall(head.encode() + body)
        self.replies.append((parts := [], check))
        self.waiting.register(connection, selectors.EVENT_READ, parts)

    def assert_all_wait(self):
        for key, _ in self.waiting.select(0):
            raise AssertionError(f"a client was answered early: {key.fileobj.recv(1000)}")

    def collect(self):
        """Returns when the first reply came."""
        first = None
        while self.waiting.get_map():
            ready = self.waiting.select(PATIENCE_S)
            assert ready, f"{len(self.waiting.get_map())} clients were never answered"
            first = first or time.monotonic()
            for key, _ in ready:
                key.data.append(key.fileobj.recv(1 << 18))
                if not key.data[-1]:
                    self.waiting.unregister(key.fileobj).fileobj.close()
        return first

    def check(self):
        for parts, is_right in self.replies:
            head, body = b"".join(parts).split(b"\r\n\r\n", 1)
            assert head.split()[1] == b"200" and is_right(json.loads(body)), (head, body[:1000])


def upload(user, blocks):
    """An array that is made as it is sent. Returns it as an input, and its sum."""
    block = np.arange(BLOCK_BYTES // 4, dtype="int32")
    header = io.BytesIO()
    facts = {"descr": "<i4", "fortran_order": False, "shape": (blocks * len(block),)}
    np.lib.format.write_array_header_1_0(header, facts)
    total = blocks * int(block.sum(dtype="int64")) + sum(range(blocks))

    def body():
        yield header.getvalue()
        for index in range(blocks):
            block[0] = index
            yield block.data.cast("B")

    length = {"Content-Length": str(header.tell() + blocks * BLOCK_BYTES)}
    reply = user.request("POST", "/v1/data", body(), length)
    assert reply.status == 201, reply.body
    return {"data": reply.json["id"]}, total


@contextlib.contextmanager
def scraping(service):
    """Gives a list of the scrapes' times."""
    times, over = [], threading.Event()

    def scrape():
        while not over.wait(1 - sum(times[-1:])):
            start = time.monotonic()
            assert service.request("GET", "/metrics").status == 200
            times.append(time.monotonic() - start)

    with ThreadPoolExecutor(1) as thread:
        scraper = thread.submit(scrape)
        try:
            yield times
        finally:
            over.set()
        scraper.result()


def summary(title, samples, start, end):
    times = np.array([seconds for due, seconds in samples if start <= due <= end]) * 1e3
    median, p99, most = np.percentile(times, [50, 99, 100], method="higher")
    row = f"{title:24} {end - start:5.1f} s, {len(times):5} probes:"
    return f"{row} median {median:6.2f}, p99 {p99:6.2f}, longest {most:6.2f} ms", p99 / 1e3


def crowd(service, scale=1):
    each, blocks = round(scale * CLIENTS / USERS), max(round(scale * UPLOAD_BYTES / BLOCK_BYTES), 1)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    assert most_files > 3.1 * each * USERS, f"`ulimit -Hn` is {most_files}; 3 a client are needed"
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    users = [service.user(f"user{i}") for i in range(USERS)]
    waits, jobs = zip(*(waits_of(user, each) for user in users), strict=True)
    clients = Crowd()

    with probing(service) as samples:
        began = time.monotonic()
        time.sleep(LEAST_PHASE_S)
        with scraping(service) as scrapes:
            arriving = time.monotonic()
            for turn in zip(*waits, strict=True):
                for wait in turn:
                    clients.join(*wait)
            until(lambda: service.get("/v1/jobs?limit=1")["counts"]["queued"] == sum(jobs), "jobs")
            uploading = time.monotonic()
            array, total = upload(users[0], blocks)
            uploaded = time.monotonic()
            time.sleep(max(uploading + LEAST_PHASE_S - uploaded, 0))
            clients.assert_all_wait()
            with ThreadPoolExecutor(1) as thread:
                pool = thread.submit(service.start_pool, 1, share_gpu=False)
                answering = clients.collect()
                ended = time.monotonic()
                pool.result()
    clients.check()
    assert users[0].compute("reduce", x=array) == total

    gibibytes = blocks * BLOCK_BYTES / (1 << 30)
    yield f"/healthz beside {each * USERS:,} waiting clients of {USERS} users; {service.backend}"
    yield summary("peer: the idle daemon", samples, began, arriving)[0]
    yield summary("the clients arrive", samples, arriving, uploading)[0]
    yield summary(f"an upload of {gibibytes:.2f} GiB", samples, uploading, uploaded)[0]
    yield summary("all are answered", samples, answering - 0.01, ended)[0]
    row, p99_s = summary("all but the first row", samples, arriving, ended)
    yield row
    yield f"{len(scrapes)} scrapes, the longest in {max(scrapes) * 1e3:.1f} ms"
    assert p99_s < WANTED_P99_S, f"the 99th percentile is over {WANTED_P99_S * 1e3:.0f} ms"


if __name__ == "__main__":
    run_scaled(crowd)

"""Jobs so short that everything around the kernel counts."""

import contextlib
import http.client
import socket
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import card
from reference import fill
from timing import encoded, in_turns, timed_client, wall_seconds
from user_jobs import SPIN, cuda, spinning

PATH = "/v1/jobs?wait=600"


def tiny(i):
    return {"op": "saxpy", "params": {"alpha": 2}, "inputs": {"x": [i, 2, 3], "y": [4, 5, 6]}}


def check_tiny(job, i):
    assert job["outputs"]["out"]["values"] == [2 * i + 4, 9, 12]


@contextlib.contextmanager
def bare_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [
            sys.executable,
            Path(__file__).with_name("bare_server.py"),
            str(listener.fileno()),
        ]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as server:
            try:
                with timed_client(http.client.HTTPConnection(*listener.getsockname()), "") as ask:
                    yield ask
            finally:
                server.terminate()


def round_trip(service):
    """They take turns in runs of a hundred, since the card is slow to change between processes."""

    def hundred(ask):
        def run():
            replies = [ask("POST", PATH, encoded(tiny(i))) for i in range(100)]
            for i, (_, job) in enumerate(replies):
                check_tiny(job, i)
                assert ask is bare or job["metrics"]["kernels"][0]["seconds"] > 0
            return statistics.median(seconds for seconds, _ in replies)

        return run

    service.start_pool(1, share_gpu=False)
    with bare_server() as bare, timed_client(service.connect(), service.token) as ask:
        ours, peer = in_turns(hundred(ask), hundred(bare), runs=11)
    yield f"{card.name()}, a saxpy of three elements on an open connection"
    yield f"warpq {ours * 1e3:.3f} ms; aiohttp + CuPy {peer * 1e3:.3f} ms: {ours / peer:.2f} times"


def lists(service):
    """From the first byte of the request to the last of the reply, which holds every job."""
    count = 10000
    body = encoded([tiny(i) for i in range(count)])

    def one_list():
        with timed_client(service.connect(), service.token) as ask:
            seconds, reply = ask("POST", PATH, body)
        for i, job in enumerate(reply["jobs"]):
            check_tiny(job, i)
            assert job["metrics"]["kernels"][0]["seconds"] > 0
        return seconds

    def several_lists(lists=5):
        with ThreadPoolExecutor(lists) as threads:
            replies = []
            seconds = wall_seconds(
                lambda: replies.extend(
                    threads.map(lambda _: service.request("POST", PATH, body), range(lists))
                )
            )
        for reply in replies:
            for i, job in enumerate(reply.json["jobs"]):
                check_tiny(job, i)
        return seconds / lists

    service.start_pool(1, share_gpu=False)
    yield f"{card.name()}, the same saxpy in lists of {count}, durable and measured"
    yield f"one list at a time: {count / in_turns(one_list, runs=3)[0]:.0f} jobs a second"
    yield f"five lists at once: {count / several_lists():.0f} jobs a second"


def busy(service):
    """The share of the time from the first kernel's start to the last one's end that is kernels."""
    (worker,) = service.start_pool(1, share_gpu=False)
    count = int(worker["gpu"]["peak_bytes_per_s"] * 0.9e-3 / 4)
    square = service.run({"op": "fill", "params": {"shape": [2944, 2944], "pattern": "uniform"}})
    matrix = {"job": square["id"]}

    def spin_then(statement, **params):
        source = SPIN.replace("long long ns)", "long long ns, float *y)")
        source = source.replace("{} }", f"{{}} {statement} }}")
        outputs = {"y": {"shape": [32], "dtype": "float32"}}
        return cuda(source, args=[1000000, "y"], outputs=outputs, grid=[1], block=[32], **params)

    cases = {
        "fill": {"op": "fill", "params": {"shape": [count]}, "keep": []},
        "reduce of a fill": {
            "op": "reduce",
            "inputs": {"x": fill([count // 2], pattern="constant")},
        },
        "matmul, resident": {"op": "matmul", "inputs": {"a": matrix, "b": matrix}, "keep": []},
        "a user's kernel": spinning(1e-3),
        "one with expect": spin_then(
            "y[threadIdx.x] = 6;", inputs={"want": 6}, expect={"y": {"input": "want"}}
        ),
        "one that prints": spin_then('if (threadIdx.x == 0) printf("done");'),
    }
    yield f"{card.name()}, lists of 1,000 jobs"
    for title, job in cases.items():
        service.run_all([job] * 10)
        jobs = service.run_all([job] * 1000)
        kernels_s = sum(job["metrics"]["stages"]["kernels_s"] for job in jobs)
        start = min(start for start, _ in service.spans(jobs[0], "kernel"))
        end = max(end for _, end in service.spans(jobs[-1], "kernel"))
        yield f"{title:18} {kernels_s:.3f} ms each: {kernels_s / (end - start) * 1e6:.1%} busy"

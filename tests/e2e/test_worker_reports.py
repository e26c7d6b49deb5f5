"""What a worker reports may quote a user. It stays text, and only so much of it is kept."""

import contextlib
import json
import re
import socket
import struct

from harness import PATIENCE_S, ROOT, frame
from scraping import scrape, total

PROTOCOL = int(re.search(r"PROTOCOL_VERSION (\d+)", (ROOT / "proto/message.h").read_text())[1])


def figures(kernel):
    """As in proto/figures.h, for one launch of a kernel whose name is these bytes."""
    tallies = struct.pack("<10dQ64s128s6d", *[0] * 10, 1, b"fill", kernel, *[1] * 6)
    metrics = {"kernels": [{"name": kernel.decode(errors="replace")}]}
    return tallies + json.dumps(metrics).encode() + b"\0{}\0"


def report(daemon, host="h", kernel=b"k", **done):
    """Plays the worker of one job, and returns that job."""
    access = daemon.worker_access()
    job = daemon.submit({"op": "fill", "params": {"shape": [1]}, "keep": []})
    link = socket.create_connection((access["host"], access["port"]), PATIENCE_S)
    with contextlib.closing(link), link.makefile("rb") as frames:

        def send(kind, blob=b"", **fields):
            link.sendall(frame({"type": kind, **fields}, blob))

        def receive():
            head_bytes, blob_bytes = struct.unpack("<II", frames.read(8))
            return json.loads(frames.read(head_bytes + blob_bytes)[:head_bytes])

        me = {"id": job, "pool": job, "host": host, "backend": "cpu", "memory_bytes": 1 << 30}
        send("hello", protocol=PROTOCOL, key=access["key"], worker=me)
        send("status", ready=True)
        task = next(head for head in iter(receive, None) if head["type"] == "task")
        send("done", figures(kernel), attempt=task["attempt"], **done)
        return daemon.wait(job)


def as_text(daemon, job):
    return daemon.request("GET", f"/v1/jobs/{job['id']}?format=text").body.decode()


def test_a_long_log_is_cut_between_characters_and_says_so(daemon):
    kept, note = report(daemon, log="x" + "é" * (2 << 20))["log"].splitlines()
    assert kept == "x" + "é" * ((2 << 20) - 1) and "4 MiB" in note
    assert report(daemon, log="x" * (4 << 20))["log"] == "x" * (4 << 20)


def test_too_much_info_is_left_out_and_the_job_stands(daemon):
    job = report(daemon, info={"kernels": "x" * (4 << 20)})
    assert job["state"] == "succeeded" and str(4 << 20) in job["info"]["left_out"]


def test_the_text_report_stays_utf8_and_cannot_steer_a_terminal(daemon):
    job = report(daemon, kernel=("\x1b[2J" + "é" * 30).encode(), log="a\x07\x9bb\rc")
    text = as_text(daemon, job)
    assert "?[2J" + "é" * 13 + "..." in text and "a???b c" in text
    assert text.replace("\n", "").isprintable()


def test_any_name_stays_one_label_and_one_line_of_the_log(daemon):
    host = 'a"} 1\nwarpq_forged{b="\\\x1b'
    report(daemon, host, b'\xff"k')
    report(daemon, "é" * 200)
    samples = scrape(daemon)
    assert total(samples, "kernel_launches_total", host=host, kernel='?"k') == 1
    assert total(samples, "kernel_launches_total", host="é" * 127, kernel="k") == 1
    lines = daemon.log.read_text().splitlines()
    assert all(re.match(r"\d{4}-\S+Z \w+ ", line) and line.isprintable() for line in lines)
    assert any("warpq_forged" in line for line in lines)

"""The standard input and output, whatever stands behind them."""

import os
import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from command import Relay
from harness import until


def catches(process, number):
    """The command catches a signal only once."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"SigCgt:\s*(\w+)", status)[1], 16) >> (number - 1) & 1


def test_the_standard_input_is_read_from_where_it_stands(warpq):
    with warpq.write("x.txt", "100\n1\n2\n").open("rb", buffering=0) as file:
        for offset, want in (4, 3), (0, 103):
            file.seek(offset)
            assert (
                f"= {want}.0" in warpq.finish(warpq.start("run", "reduce", "x=@-", stdin=file)).out
            )


@pytest.mark.parametrize(
    ("words", "given"),
    [(["reduce", "x=@-"], b"1\n2\n"), (["-"], b'{"op": "reduce", "inputs": {"x": [1, 2]}}')],
)
def test_the_standard_input_may_be_a_socket(warpq, words, given):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(given)
        ours.shutdown(socket.SHUT_WR)
        assert "= 3.0" in warpq.finish(warpq.start("run", *words, stdin=theirs)).out


def test_a_pipe_that_is_wanted_twice_is_named(warpq):
    shown = warpq("run", "reduce", "x=@-", "-s", "x.columns=a,b", given=b"a,b\n1,2\n", code=1).out
    assert "out=1.0" in shown and "columns=b: invalid: - can be read only once" in shown


def test_an_interrupt_cancels_a_piped_job_whose_reply_is_still_to_come(daemon, command_for):
    with Relay(daemon) as relay:
        relay.may_reply.clear()
        warpq = command_for(relay)
        with subprocess.Popen(["echo", "1"], stdout=subprocess.PIPE) as echo:
            process = warpq.start("run", "reduce", "x=@-", stdin=echo.stdout)
        [job] = until(lambda: daemon.get("/v1/jobs")["jobs"], "the job")
        process.terminate()
        until(lambda: not catches(process, signal.SIGTERM), "the signal to arrive")
        relay.may_reply.set()
        warpq.finish(process, code=-signal.SIGTERM)
    assert daemon.job(job["id"])["state"] == "cancelled"


@pytest.fixture
def unread():
    """A pipe whose reader has gone, as `head` does."""
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


def test_a_download_whose_reader_has_gone_ends_quietly(warpq, unread):
    job = warpq.json("run", "fill", "shape=100000")["id"]
    process = warpq.start("get", job, stdout=unread)
    assert warpq.finish(process, code=-signal.SIGPIPE).err == ""
    process = warpq.start("run", "fill", "shape=100000", "-o", "-", stdout=unread)
    assert "warpq: " not in warpq.finish(process, code=-signal.SIGPIPE).err


def test_a_report_that_nobody_reads_loses_no_file_and_leaves_no_upload(warpq, unread):
    run = ["run", "fill", "shape=1000", "pattern=uniform", "-o", "x.npy"]
    warpq.finish(warpq.start(*run, stdout=unread), code=-signal.SIGPIPE)
    assert warpq.files() == ["x.npy"]
    before = warpq.json("data")
    sweep = ["run", "sort", "x=@x.npy", "-s", "descending=true,false", "--json"]
    warpq.finish(warpq.start(*sweep, stdout=unread), code=-signal.SIGPIPE)
    assert warpq.json("data") == before


def test_a_job_is_not_forgotten_before_its_output_is_out(warpq):
    with open("/dev/full", "w") as full:
        process = warpq.start("run", "fill", "shape=2", "-o", "-", "--forget", stdout=full)
        job = warpq.finish(process, code=3).err.split()[1].rstrip(":")
        warpq.finish(warpq.start("env", "--dashboard", stdout=full), code=1)
    assert warpq.json("get", job)["values"] == [0, 0]


def test_dev_stdout_is_the_standard_output(warpq):
    log = warpq.write("log", "before\n")
    with log.open("a") as file:
        run = ["run", "sort", "x=2,1", "-o", "/dev/stdout", "--format", "csv"]
        warpq.finish(warpq.start(*run, stdout=file))
    assert log.read_text().split() == ["before", "1.0", "2.0"]
